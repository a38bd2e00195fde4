"""Verdicts as stored data: records, baselines and approved pictures."""
