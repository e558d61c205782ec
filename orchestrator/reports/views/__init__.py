"""The parts of a page, one topic a module. Each turns stored results into blocks."""
