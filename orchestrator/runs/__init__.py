"""The run folder: everything that a search was given and found."""
