"""AutoForest: bagged components, blended by their out-of-bag scores. `recipe.py` is the outline."""
