"""Frames, labels and weights as arrays, and the schema that makes new rows match."""
