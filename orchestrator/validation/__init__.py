"""Harder tests of a finished run: `orchestrator validate`."""
