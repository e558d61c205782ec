"""Numba code for CPU and CUDA: arrays, scalars and named tuples in, arrays out."""
