"""Kernels for trade-log grids: exits, the filter lattice and its scores."""
