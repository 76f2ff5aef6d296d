"""The slices that are tried, one file for each kind."""
