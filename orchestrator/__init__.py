"""Search for trading strategies on GPUs or CPUs."""
