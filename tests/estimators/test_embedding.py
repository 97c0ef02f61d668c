"""`RandomTreesEmbedding`. What it shares with isolation forests is tested with them."""

import numpy as np
import pytest
import sklearn.ensemble
from model_zoo import new_rows, table
from scipy import sparse
from sklearn.utils import estimator_checks
from support import sample

import bagwood
from bagwood import RandomTreesEmbedding
from bagwood.engine import random_trees


def test_transform_marks_the_leaves_that_apply_finds():
    model, X = RandomTreesEmbedding(7, random_state=0), new_rows()
    trained = model.fit_transform(table()[0])
    assert (trained.sum(axis=0) > 0).all()
    marks, leaves = model.transform(X), model.apply(X)
    assert marks.format == "csr" and (marks != model.one_hot_encoder_.transform(leaves)).nnz == 0
    names = model.get_feature_names_out()[marks[0].indices].tolist()
    assert names == [f"randomtreesembedding_{t}_{leaf}" for t, leaf in enumerate(leaves[0])]
    model.set_params(sparse_output=False).set_output(transform="pandas")
    assert (model.transform(X).to_numpy() == marks.toarray()).all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"min_samples_leaf": 8},
        {"min_samples_split": 0.2, "max_depth": None},
        {"min_weight_fraction_leaf": 0.05},
        {"max_leaf_nodes": 9, "max_depth": None},
        {"min_impurity_decrease": 5e-5},
    ],
    ids=str,
)
def test_trees_have_the_sizes_of_scikit_learns(options):
    X, weights = sample(n=200)[0], None
    if "min_weight_fraction_leaf" in options:
        weights = np.where(X[:, 0] > 1, 9, X[:, 1] > -1)
    found = []
    for kind in (RandomTreesEmbedding, sklearn.ensemble.RandomTreesEmbedding):
        # Several seeds, since scikit-learn's trees share their noise.
        models = (kind(20, random_state=seed, **options) for seed in range(10))
        trees = [tree for model in models for tree in model.fit(X, sample_weight=weights)]
        found.append(np.array([(tree.get_n_leaves(), tree.get_depth()) for tree in trees]))
    error = np.sqrt(sum(each.var(axis=0) for each in found) / 200)
    assert (np.abs(found[0].mean(axis=0) - found[1].mean(axis=0)) <= 3.5 * error).all()


def test_a_sparse_matrix_gives_the_trees_of_the_dense_one(monkeypatch):
    monkeypatch.setattr(random_trees, "fastest_form", lambda matrix: matrix)
    X = sample(columns=12)[0]
    X[np.abs(X) < np.linspace(0, 3, 12)], X[::9, 8] = 0, np.nan
    model = RandomTreesEmbedding(10, max_depth=None, random_state=0)
    dense, other = (model.fit_transform(x) for x in (X, sparse.csr_array(X)))
    assert (dense != other).nnz == 0


@pytest.mark.parametrize(
    "name",
    [
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_get_feature_names_out_error",
    ],
)
def test_feature_names_follow_the_protocol(name):
    getattr(estimator_checks, name)("RandomTreesEmbedding", RandomTreesEmbedding(3))


def test_it_converts_and_merges_but_predicts_nothing():
    X = sample()[0].astype(np.float32)
    model = RandomTreesEmbedding(4, random_state=0).fit(X)
    theirs, marks = bagwood.to_sklearn(model), model.transform(X)
    assert (theirs.transform(X) != marks).nnz == 0
    assert (theirs.get_feature_names_out() == model.get_feature_names_out()).all()
    assert (bagwood.merge([model, model]).transform(X)[:, marks.shape[1] :] != marks).nnz == 0
    assert not hasattr(model, "predict")
    for refused in (
        lambda: bagwood.shap_values(model, X),
        lambda: bagwood.partial_dependence(model, X, 0),
        lambda: bagwood.to_onnx(model),
    ):
        with pytest.raises(ValueError, match="RandomTreesEmbedding makes no"):
            refused()
