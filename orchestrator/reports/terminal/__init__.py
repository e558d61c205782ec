"""The terminal: how views are drawn as text, and progress."""
