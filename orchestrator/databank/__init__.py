"""Choosing among the rows that a run has stored."""
