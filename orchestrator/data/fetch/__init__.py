"""Downloading bars from exchanges, through ccxt."""
