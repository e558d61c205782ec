"""Telling skill from luck. Plain functions on returns, which start no cluster."""
