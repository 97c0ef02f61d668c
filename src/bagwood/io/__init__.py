"""Models from files, and to and from other systems."""
