"""What a run or a replay writes for people to read: the HTML page and CSV files."""
