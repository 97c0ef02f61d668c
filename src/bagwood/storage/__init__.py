"""Plain values and arrays in one checksummed file. Nothing here knows what a model is."""
