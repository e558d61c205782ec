"""The primitives that features are built from, over float64 arrays of [series, bars]."""
