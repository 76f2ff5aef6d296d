"""What a command needs to judge any model on any file: the rows, the model's answers, and their common classes."""
