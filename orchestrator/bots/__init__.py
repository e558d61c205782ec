"""Bots as users write and read them, and the spaces that they are drawn from."""
