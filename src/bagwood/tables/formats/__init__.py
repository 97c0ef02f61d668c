"""One file for each format of table."""
