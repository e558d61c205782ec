"""Reading and checking settings. Each group of settings lives with its owner."""
