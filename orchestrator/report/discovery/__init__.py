"""What `discover` found, in words, as a page of its own, and as a part of a sweep's report."""
