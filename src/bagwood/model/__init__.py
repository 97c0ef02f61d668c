"""A fitted model, and predicting with it. Nothing here imports scikit-learn for our own trees."""
