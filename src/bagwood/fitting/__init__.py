"""The algorithms. Each takes training data and settings, and returns a `Fitted`."""
