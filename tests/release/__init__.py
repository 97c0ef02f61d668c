"""What release 0.1.0 answered and pickled, recorded through its public names alone."""
