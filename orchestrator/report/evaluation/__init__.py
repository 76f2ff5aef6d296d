"""What `evaluate` says of its figures, in the terminal and on its page."""
