"""One module a subject. Each turns results into blocks, for the terminal and the page alike."""
