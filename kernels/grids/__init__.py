"""Turning the id of a grid's combination into a bot."""
