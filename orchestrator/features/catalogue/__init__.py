"""The definitions of the features, a family to a module."""
