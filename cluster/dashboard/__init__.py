"""The Search page of the Dask dashboard."""
