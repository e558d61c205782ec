"""What users can set, checked field by field: defaults, then a TOML file, then flags."""
