"""Runs and replays in a notebook's cell: as tables, as charts, and while they are under way."""
