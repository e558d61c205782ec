"""`submit`: random bots, or generations of them."""
