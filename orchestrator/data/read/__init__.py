"""The reader: from files and data frames as users have them to clean bars."""
