"""The trading rules, written once for the CPU sweep, the CUDA sweep and replay."""
