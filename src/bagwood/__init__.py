"""Fast, exact random forests, Bagging and AdaBoost, with out-of-bag analysis."""

__version__ = "0.1.0"
