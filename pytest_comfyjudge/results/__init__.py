"""Verdicts as stored data: records, baselines, approved pictures and comparisons."""
