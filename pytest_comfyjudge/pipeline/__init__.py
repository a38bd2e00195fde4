"""From what a caller hands over to verdicts: reading ahead, batching, the cache and spending."""
