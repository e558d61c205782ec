"""What the jobs that backtest bots share, however they come by them."""
