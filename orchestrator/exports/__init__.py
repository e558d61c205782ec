"""From a bot to a trade: what it orders now, and its rules in other platforms' languages."""
