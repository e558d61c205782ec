"""Making bots from a seed and an id, at random or from parents."""
