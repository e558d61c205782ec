"""Workloads that users write: one function, run for every id on the CPU or on CUDA."""
