"""The TF-IDF reference of a run: fitting it, keeping it, and adding it to the results."""
