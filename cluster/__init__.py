"""Runs workloads on Dask. It knows id ranges and partial results, and nothing of trading."""
