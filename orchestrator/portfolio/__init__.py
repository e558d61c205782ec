"""Combining bots that are unlike each other: `orchestrator portfolio`."""
