"""Arithmetic over a market's columns and features: its syntax, its tree and its values."""
