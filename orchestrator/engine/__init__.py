"""The host side of a backtest: bars and bots into kernel arrays, and results back out."""
