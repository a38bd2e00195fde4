"""Outputs. They read records and never call a judge."""
