"""Bot templates: every combination of some lists, each made from its id."""
