"""Two sets of results, paired and compared."""
