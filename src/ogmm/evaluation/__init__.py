"""Scores, signals of trust, and the report."""
