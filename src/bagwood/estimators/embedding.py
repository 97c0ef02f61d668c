"""Rows as the leaves that they reach in completely random trees."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import TransformerMixin
from sklearn.preprocessing import OneHotEncoder

from ..engine.batches import batches
from ..engine.kernel import naming_infinity
from ..model.fitted import Fitted
from ..tasks import Embedding
from .base import fitted_of, read_rows, threads_of
from .docstrings import documented
from .forest_base import Forest
from .parameters import BOOLEAN, RULES
from .random_trees import ATTRIBUTES, RandomTrees

_OWN_ATTRIBUTES = """\
    feature_importances_ : ndarray of shape (n_features,)
        As in scikit-learn, these say little, since the splits are random.
    one_hot_encoder_ : sklearn.preprocessing.OneHotEncoder
        Turns the result of `apply` into that of `transform`.
"""


@documented(
    ATTRIBUTES + _OWN_ATTRIBUTES,
    handle_unknown=(
        '"ignore", "warn" or "error"',
        "What to do when transforming a category that was not seen in training. Unless an error "
        "is raised, the row follows the smaller child of each split, as a rare category would.",
    ),
    max_leaf_nodes=(
        "int or None",
        "The maximum number of leaves, which are split in a random order.",
    ),
    min_impurity_decrease=(
        "float",
        "A split must remove this much impurity from a target of uniform noise, weighted by the "
        "node's share of the rows.",
    ),
    sparse_output=("bool", "Whether to return a sparse matrix instead of an array."),
)
class RandomTreesEmbedding(TransformerMixin, RandomTrees):
    """Turn each row into many sparse features: a 1 for the leaf that it reaches in each tree.

    The trees cut random columns at random points, so rows that are alike share many leaves.
    A node tries one cut, and stays a leaf if that would break a limit. Weights count only in
    those limits, and rows of weight zero are ignored.
    """

    criterion, max_features = "squared_error", 1  # as in scikit-learn
    _task = Embedding
    _rules = RULES | {"sparse_output": BOOLEAN}

    apply, decision_path = Forest.apply, Forest.decision_path

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        max_depth: int | None = 5,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        sparse_output: bool = True,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int = 0,
        warm_start: bool = False,
        categorical_features: Any = "from_dtype",
        date_features: str = "ordered",
        handle_unknown: str = "ignore",
    ) -> None:
        self._keep(locals())

    @property
    def predict(self) -> Any:
        """Not available, since an embedding only transforms."""
        raise AttributeError("RandomTreesEmbedding has no predict. Use transform.")

    def transform(self, X: Any) -> Any:
        """Mark the leaves that each row reaches.

        Returns
        -------
        sparse matrix or ndarray of shape (n_rows, leaves of all trees)
            The leaves are in the order of the trees, and then of their nodes.
        """
        fitted, rows = read_rows(self, X)
        trees, n_rows, threads = fitted.trees, rows.shape[0], threads_of(self)
        kind = np.int32 if max(n_rows * len(trees), len(trees.nodes)) < 2**31 else np.int64
        column_of = np.cumsum(trees.nodes["left"] == 0, dtype=kind) - 1
        columns = np.empty((n_rows, len(trees)), kind)
        with naming_infinity(fitted.schema, rows):
            for span in batches(n_rows, len(trees)):
                nodes = trees.leaves(rows[span], threads) + trees.node_start[:-1, None]
                columns[span] = column_of.take(nodes).T
        starts = np.arange(0, columns.size + 1, len(trees), dtype=kind)
        arrays = np.ones(columns.size), columns.ravel(), starts
        marks = sparse.csr_matrix(arrays, shape=(n_rows, len(trees.leaf_rows)))
        return marks if self.sparse_output else marks.toarray()

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Name the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, optional
            Only checked against the training columns.

        Returns
        -------
        ndarray of str
            Such as "randomtreesembedding_3_17", for node 17 of tree 3.
        """
        fitted = fitted_of(self)
        if input_features is not None:
            given, names = tuple(input_features), fitted.schema.names
            if names and given != names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if len(given) != (count := len(fitted.schema.kinds)):
                raise ValueError(f"input_features should have length equal to X's {count} columns.")
        by_tree = enumerate(_leaves_by_tree(fitted))
        return np.array([f"randomtreesembedding_{t}_{k}" for t, x in by_tree for k in x], object)

    @property
    def one_hot_encoder_(self) -> OneHotEncoder:
        leaves = _leaves_by_tree(fitted_of(self))
        encoder = OneHotEncoder(categories=leaves, sparse_output=self.sparse_output)
        return encoder.fit([[nodes[0] for nodes in leaves]])


def _leaves_by_tree(fitted: Fitted) -> list[NDArray[np.intp]]:
    trees = fitted.trees
    return [np.flatnonzero(x == 0) for x in np.split(trees.nodes["left"], trees.node_start[1:-1])]
