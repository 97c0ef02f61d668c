"""The causal forest. `recipe.py` has the method."""
