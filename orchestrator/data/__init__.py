"""Market data: reading, checking, cutting and fetching bars."""
