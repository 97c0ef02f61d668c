"""Learners that are not trees, and whose answers depend on no library's version.

The pickles name this module and its classes, so neither may be renamed."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin


def _cells(X):
    """Which of four cells each row is in, by its first and last column."""
    X = np.asarray(X)
    return (X[:, 0] > 40) * 2 + (X[:, -1] > 10)


class CellClassifier(ClassifierMixin, BaseEstimator):
    """Predicts the class that weighs most in the row's cell. It has no probabilities."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        self.sums_ = np.zeros((4, len(self.classes_)))
        np.add.at(self.sums_, (_cells(X), codes), weights)
        return self

    def predict(self, X):
        return self.classes_[self.sums_[_cells(X)].argmax(axis=1)]


class SoftCellClassifier(CellClassifier):
    def predict_proba(self, X):
        sums = self.decision_function(X) + 0.125
        return sums / sums.cumsum(axis=1)[:, -1:]

    def decision_function(self, X):
        return self.sums_[_cells(X)]


class CellRegressor(RegressorMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        totals = np.bincount(_cells(X), weights, 4)
        self.means_ = np.bincount(_cells(X), weights * y, 4) / np.where(totals, totals, 1)
        return self

    def predict(self, X):
        return self.means_[_cells(X)]


class UnweightedCellRegressor(CellRegressor):
    """It takes no weights, so an ensemble must repeat the rows that it draws twice."""

    def fit(self, X, y):
        return super().fit(X, y)
