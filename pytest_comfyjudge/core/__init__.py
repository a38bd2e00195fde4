"""What every other part shares: cases, opinions, verdicts, the vote and errors."""
