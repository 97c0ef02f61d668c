"""scikit-learn's protocol: parameters, methods and attributes, over `fitting/` and `model/`."""
