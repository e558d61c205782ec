"""Indicators and other features of price bars, and the rules that random bots make of them."""
