"""One account for all markets: their signals and exits, merged in order of time."""
