"""Stored work: Parquet partitions, and the checkpoints that vouch for them."""
