"""ForestSelector and conditional importance, by simulation and beside their peers."""
