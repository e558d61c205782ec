"""Grids over a log of trades: which entries to take, and how to leave them."""
