"""What the commands `train` and `evaluate` find out, for a user in Python."""
