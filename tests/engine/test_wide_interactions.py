"""SHAP interactions of tables with many columns."""

import numpy as np
import pytest
from shap_reference import close

import bagwood


@pytest.mark.parametrize("n_rows", [1, 6])
def test_columns_that_no_tree_uses_change_no_interaction(n_rows):
    """Past 512 columns, the kernel adds up the interactions in the result itself."""
    X = np.random.default_rng(0).random((60, 4))
    y = np.digitize(X[:, 0] * X[:, 1] + X[:, 2], [0.5, 1])
    wide = np.hstack([X, np.zeros((60, 516))])
    tree = bagwood.DecisionTreeClassifier(max_depth=3, random_state=0).fit(wide, y)
    found = bagwood.shap_interaction_values(tree, wide[:n_rows]).values
    narrow = bagwood.shap_interaction_values(tree.fit(X, y), X[:n_rows]).values
    close(found[:, :4, :4], narrow)
    assert np.count_nonzero(found) == np.count_nonzero(narrow) > 0
