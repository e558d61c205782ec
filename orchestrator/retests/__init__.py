"""Backtesting chosen bots on other bars or costs."""
