"""A slow, plain simulator that the engine is held to. It imports nothing of the product."""
