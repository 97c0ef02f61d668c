"""Isolation forests, against scikit-learn's and against the paper's formulas."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from model_zoo import assert_same, table
from scipy import sparse, stats
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagwood
from bagwood import IsolationForest, RandomTreesEmbedding


def cloud(n=600, seed=0, gaps=False):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=n), rng.lognormal(size=n), rng.poisson(0.3, n)])
    X = np.column_stack([X, np.ones(n)]).astype(np.float32)
    if gaps:
        X[rng.random(n) < 0.2, 0] = np.nan
    return X


def c(n):
    return n - 1 if n <= 2 else 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n


def weights_act_in_draws(estimator):
    names = (f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse"))
    return dict.fromkeys(names, "a row of weight 2 counts once in a leaf")


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [IsolationForest(n_estimators=20), RandomTreesEmbedding(4)],
    expected_failed_checks=weights_act_in_draws,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("name", ["IsolationForest", "RandomTreesEmbedding"])
def test_it_has_scikit_learns_parameters_and_attributes(name):
    ours, theirs = getattr(bagwood, name)(), getattr(sklearn.ensemble, name)()
    shared = {k: x for k, x in theirs.get_params().items() if k != "categorical_features"}
    assert shared.items() <= ours.get_params().items()
    for model in (ours, theirs):
        model.set_params(n_estimators=2).fit(cloud(20))
    public = [x for x in dir(theirs) if x.endswith("_") and x[0] != "_" and hasattr(theirs, x)]
    assert [x for x in public if not hasattr(ours, x) and x != "is_categorical_"] == []


@pytest.mark.parametrize(
    ("options", "gaps"),
    [({}, False), ({"max_features": 2, "max_samples": 0.1}, False), ({"bootstrap": True}, True)],
)
def test_scores_and_offset_are_scikit_learns_to_sampling_noise(options, gaps):
    if gaps:
        pytest.importorskip("sklearn", "1.9", "older releases score missing values otherwise")
    X, options = cloud(gaps=gaps), options | {"contamination": 0.1, "random_state": 0}
    ours = IsolationForest(n_estimators=4000, **options).fit(X)
    theirs = sklearn.ensemble.IsolationForest(n_estimators=250, **options).fit(X)
    gap = ours.score_samples(X) - theirs.score_samples(X)
    assert np.abs(gap).mean() < 0.01
    assert abs(ours.offset_ - theirs.offset_) < 0.012
    assert ours.max_samples_ == theirs.max_samples_
    assert (ours.predict(X) == -1).mean() == pytest.approx(0.1, abs=0.002)


@pytest.mark.parametrize("options", [{}, {"bootstrap": True, "max_features": 0.5}])
def test_scores_follow_from_the_bags_by_the_papers_formula(options):
    X = cloud(gaps=True)
    model = IsolationForest(n_estimators=6, max_samples=100, random_state=0, **options).fit(X)
    lengths = []
    for tree, rows, columns in zip(
        model, model.estimators_samples_, model.estimators_features_, strict=True
    ):
        assert len(rows) == 100 and tree.get_depth() <= 7
        leaves = tree.apply(X[:, columns])
        counts = np.bincount(leaves[np.unique(rows)], minlength=tree.tree_.node_count)
        depths = tree.tree_.compute_node_depths() - 1
        lengths.append([depths[leaf] + c(counts[leaf]) for leaf in leaves])
        np.testing.assert_allclose(tree.predict(X[:, columns]), lengths[-1], rtol=1e-13)
    expected = -(2 ** (-np.mean(lengths, axis=0) / c(100)))
    np.testing.assert_allclose(model.score_samples(X), expected, rtol=1e-11)
    np.testing.assert_allclose(model.decision_function(X), expected - model.offset_, atol=1e-11)


def test_cuts_are_uniform_over_the_columns_that_vary_and_their_range():
    X = np.array([[0, 5, 10], [1, 5, 30], [0.2, 5, 11]])
    roots = [tree.tree_ for tree in IsolationForest(n_estimators=400, random_state=0).fit(X)]
    columns, cuts = np.array([(tree.feature[0], tree.threshold[0]) for tree in roots]).T
    assert set(columns) == {0, 2} and abs((columns == 0).mean() - 0.5) < 0.08
    assert stats.kstest(np.where(columns, (cuts - 10) / 20, cuts), "uniform").pvalue > 0.01


@pytest.mark.parametrize("n_rows", [1, 2, 77, 300])
def test_rows_that_are_all_alike_are_not_outliers(n_rows):
    X = np.ones((n_rows, 2))
    model = IsolationForest().fit(X)
    assert (model.score_samples(X) == -0.5).all() and (model.predict(X) == 1).all()


@pytest.mark.parametrize("bootstrap", [False, True])
def test_rows_are_drawn_by_weight(bootstrap):
    weights = np.array([0, 1, 2, 5.0, 0])
    model = IsolationForest(n_estimators=4000, max_samples=2, bootstrap=bootstrap, random_state=0)
    bags = model.fit(cloud(5), sample_weight=weights).estimators_samples_
    p = weights / weights.sum()
    second = p if bootstrap else p * ((p / (1 - p)).sum() - p / (1 - p))
    counts = np.bincount(np.concatenate(bags), minlength=5)
    np.testing.assert_allclose(counts / 4000, p + second, atol=0.04)
    assert counts[0] == counts[4] == 0


def test_heavy_rows_do_not_keep_a_bag_from_filling():
    weights = 10.0 ** -np.arange(0, 60, 0.1)
    model = IsolationForest(n_estimators=2, max_samples=500).fit(cloud(), sample_weight=weights)
    assert [len(set(rows)) for rows in model.estimators_samples_] == [500, 500]


def test_rare_and_unseen_levels_are_odd():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"size": rng.normal(size=3000), "town": rng.choice(list("abc"), 3000)})
    X.loc[:2, "town"] = "rare"
    rows = pd.DataFrame({"size": 0.0, "town": ["a", "b", "c", "rare", "unseen"]})
    model = IsolationForest(random_state=0).fit(X)
    scores = model.score_samples(rows)
    assert scores[3:].max() < scores[:3].min()
    assert bagwood.shap_values(model, rows).values[3:].argmin(axis=1).tolist() == [1, 1]


def even_tables():
    rng = np.random.default_rng(0)
    levels = pd.DataFrame({f"c{k}": rng.choice(list("abcd")[:k], 1000) for k in (2, 3, 4)})
    return {
        "categories": levels,
        "categories and a number": levels.assign(x=rng.normal(size=1000)),
        "many levels": pd.DataFrame(rng.integers(200, size=(1000, 12))).astype("category"),
        "uniform": rng.random((1000, 6)),
        "one-hot": sparse.csr_array(np.eye(8)[rng.integers(8, size=1000)]),
        "whole numbers": rng.integers(5, size=(1000, 3)),
        "two distinct rows": rng.random((1000, 1)) < 0.4,
        "small": rng.random((20, 3)),
    }


@pytest.mark.parametrize("name", even_tables())
def test_few_rows_of_an_even_table_are_outliers(name):
    X = even_tables()[name]
    assert (IsolationForest(random_state=0).fit(X).predict(X) == -1).mean() <= 0.15


@pytest.mark.parametrize("name", ["categories and a number", "uniform", "whole numbers"])
def test_planted_outliers_are_found_in_an_even_table(name):
    X = pd.DataFrame(even_tables()[name])
    X.iloc[:10, -1] = np.arange(20, 30)
    assert (IsolationForest(random_state=0).fit(X).predict(X)[:10] == -1).all()


def test_a_table_with_a_dense_centre_keeps_the_papers_threshold():
    X = np.random.default_rng(0).normal(size=(1000, 8))
    X[:150] *= 8
    model = IsolationForest(random_state=0).fit(X)
    assert model.offset_ == -0.5 and (model.predict(X)[:150] == -1).mean() > 0.8


@pytest.mark.filterwarnings("ignore:.*levels")
@pytest.mark.parametrize(
    ("n_rows", "n_levels", "n_numbers"),
    [(30, 2, 1), (1000, 1, 2), (1000, 2, 0), (1000, 2, 30), (20_000, 2, 1), (20_000, 500, 2)],
)
def test_a_new_level_is_odder_than_a_rare_one_and_than_most_rows(n_rows, n_levels, n_numbers):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, n_numbers))).add_prefix("x")
    X["town"] = [f"town {k}" for k in rng.integers(n_levels, size=n_rows)]
    X.loc[0, "town"] = "rare" if n_levels > 1 else "town 0"
    model = IsolationForest(random_state=0).fit(X)
    rows = pd.DataFrame(dict.fromkeys(X, 0.0) | {"town": ["town 0", X["town"][0], "new"]})
    common, rare, new = scores = model.score_samples(rows)
    assert new < rare <= common and new < np.quantile(model.score_samples(X), 0.05)
    assert model.predict(rows)[2] == -1 and scores.min() >= -1
    if n_levels == 2:
        assert rare < np.median(model.score_samples(X))
    found = bagwood.shap_values(model, rows)
    lengths = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(-(2 ** (-lengths / c(model.max_samples_))), scores)
    assert found.names[found.values[2].argmin()] == "town"


@pytest.mark.filterwarnings("ignore")
def test_a_new_level_is_no_outlier_where_every_row_has_its_own():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=2000)})
    X["name"] = pd.Categorical([f"person {k}" for k in range(2000)])
    assert (IsolationForest(random_state=0).fit(X[:1000]).predict(X[1000:]) == -1).mean() < 0.2


def test_new_and_missing_levels_in_onnx_and_after_merging():
    runtime = pytest.importorskip("onnxruntime")
    X = pd.DataFrame({"a": np.resize(["x", "y", "y", None], 600), "b": "same"})
    X.loc[0, "a"] = "rare"
    model = IsolationForest(random_state=0).fit(X)
    rows = pd.DataFrame({"a": ["x", "rare", None, "z", "z"], "b": ["same"] * 4 + ["other"]})
    session = runtime.InferenceSession(bagwood.to_onnx(model).SerializeToString())
    labels, scores = session.run(None, {x: rows[[x]].to_numpy(object) for x in rows})
    np.testing.assert_allclose(scores, model.decision_function(rows), atol=1e-11)
    assert labels.tolist() == model.predict(rows).tolist() == [1, -1, 1, -1, -1]
    other = IsolationForest(random_state=1).fit(X.replace("x", "z"))
    assert bagwood.merge([model, other]).score_samples(rows)[3] > model.score_samples(rows)[3]


@pytest.mark.parametrize("kind", [IsolationForest, RandomTreesEmbedding])
def test_threads_warm_starts_files_and_pickles_give_the_same_bits(kind):
    X, weights = table(400)[0], np.arange(400) % 4
    options = {"random_state": 0, "date_features": "calendar", "warm_start": True, "n_jobs": 1}
    options |= {"max_features": 4, "contamination": 0.1} if kind is IsolationForest else {}
    model = kind(n_estimators=90, **options).fit(X, sample_weight=weights)
    other = kind(n_estimators=10, **options).set_params(n_jobs=3).fit(X, sample_weight=weights)
    other.set_params(n_estimators=90).fit(X, sample_weight=weights).set_params(n_jobs=1)
    model.save(file := io.BytesIO())
    loaded = bagwood.load(io.BytesIO(file.getvalue()))
    for twin in (other, loaded, pickle.loads(pickle.dumps(model))):
        assert_same(twin, model)


def test_every_form_of_matrix_gives_the_same_trees():
    X = cloud(2000, gaps=True)
    forms = [X, np.asfortranarray(X), X.astype(float), sparse.csc_array(X), X[::-1].copy()[::-1]]
    first, *others = (IsolationForest(random_state=0).fit(x).score_samples(x) for x in forms)
    assert all((scores == first).all() for scores in others)


def test_a_warm_start_on_other_rows_keeps_each_bag():
    model = IsolationForest(n_estimators=3, warm_start=True).fit(cloud())
    before = model.estimators_samples_
    model.set_params(n_estimators=5).fit(cloud(300, seed=1))
    assert_same(model.estimators_samples_[:3], before)
    assert model.estimators_samples_[4].max() < 300
    with pytest.raises(ValueError, match="one max_samples_, not 256 and 50"):
        model.set_params(n_estimators=6).fit(cloud(50))


def test_merging_trimming_and_assigning_the_offset():
    X = cloud()
    parts = [IsolationForest(n_estimators=5, random_state=k).fit(X) for k in (0, 1)]
    merged = bagwood.merge(parts)
    assert merged.offset_ == pytest.approx((parts[0].offset_ + parts[1].offset_) / 2)
    expected = -np.sqrt(parts[0].score_samples(X) * parts[1].score_samples(X))
    np.testing.assert_allclose(merged.score_samples(X), expected)
    merged.estimators_, merged.offset_ = merged.estimators_[5:], -0.6
    assert (merged.score_samples(X) == parts[1].score_samples(X)).all()
    twin = pickle.loads(pickle.dumps(merged))
    assert ((twin.predict(X) == -1) == (parts[1].score_samples(X) < -0.6)).all()
    with pytest.raises(ValueError, match="differ in offset_"):
        bagwood.merge([merged, IsolationForest(n_estimators=5, contamination=0.1).fit(X)])
    with pytest.raises(ValueError, match="one task"):
        bagwood.merge([parts[0], bagwood.ExtraTreesRegressor(2).fit(X, X[:, 0])])


def test_shap_values_split_the_mean_path_length_and_name_the_odd_column():
    X = table()[0]
    X.loc[1, "size"] = 1e4
    model = IsolationForest(random_state=0).fit(X)
    found = bagwood.shap_values(model, X)
    lengths = found.base_values + found.values.sum(axis=1)
    np.testing.assert_allclose(-(2 ** (-lengths / c(120))), model.score_samples(X))
    assert found.names[found.values[1].argmin()] == "size"


def test_partial_dependence_is_the_mean_score():
    X = cloud(100)
    model = IsolationForest(n_estimators=10, random_state=0).fit(X)
    found = bagwood.partial_dependence(model, X, 0, [0.0, 3.0])
    expected = [model.score_samples(np.where([1, 0, 0, 0], x, X)).mean() for x in (0, 3)]
    np.testing.assert_allclose(found.average[0], expected)
    assert found.response_method == "score_samples"


@pytest.mark.parametrize("max_features", [1.0, 2])
def test_other_packages_get_the_same_answers(max_features):
    shap, X = pytest.importorskip("shap"), cloud(gaps=True)
    options = {"max_features": max_features, "contamination": 0.1, "random_state": 0}
    model = IsolationForest(n_estimators=10, **options).fit(X)
    theirs = bagwood.to_sklearn(model)
    assert type(theirs) is sklearn.ensemble.IsolationForest
    np.testing.assert_allclose(theirs.decision_function(X), model.decision_function(X), atol=1e-11)
    values = shap.TreeExplainer(model).shap_values(X[:50])
    np.testing.assert_allclose(values, bagwood.shap_values(model, X[:50]).values, atol=1e-6)
    with pytest.raises(ValueError, match=r"bagwood\.shap_values"):
        shap.TreeExplainer(model.fit(table()[0]))


def test_onnx_gives_labels_and_scores():
    runtime = pytest.importorskip("onnxruntime")
    X = cloud(gaps=True).round()  # so that many rows tie with the offset
    model = IsolationForest(n_estimators=10, contamination=0.3, categorical_features=[2]).fit(
        X[:99]
    )
    session = runtime.InferenceSession(bagwood.to_onnx(model).SerializeToString())
    labels, scores = session.run(["label", "scores"], {"X": X})
    np.testing.assert_allclose(scores, model.decision_function(X), atol=1e-11)
    assert (labels == model.predict(X)).all()


def test_bad_input_is_named():
    X = cloud(50)
    for options in ({"contamination": 0.6}, {"max_samples": 1.5}, {"max_features": 5}):
        with pytest.raises(ValueError, match=next(iter(options))):
            IsolationForest(**options).fit(X)
    with pytest.warns(UserWarning, match="greater than the total") as said:
        model = IsolationForest(max_samples=51).fit(X)
    assert model.max_samples_ == 50 and said[0].filename == __file__
    with pytest.raises(TypeError, match="IsolationForest"):
        bagwood.OutOfBag(model, X, None)
    with pytest.raises(ValueError, match="IsolationForest has none"):
        bagwood.compare(X, X[:, 0], [model])
    X[7, 1] = np.inf
    for method in (model.score_samples, IsolationForest().fit):
        with pytest.raises(ValueError, match="Column 1 of X contains infinity"):
            method(X)


def test_a_row_beyond_an_even_spread_is_odd():
    answers = np.random.default_rng(0).integers(1, 6, (1000, 5))
    model = IsolationForest(random_state=0).fit(answers)
    assert model.predict([[99] * 5, [-99] * 5]).tolist() == [-1, -1]
    assert np.mean(model.predict(answers) == -1) < 0.1


@pytest.mark.parametrize("levels", [("a", "b"), ("abc", "cde")])
def test_merged_forests_do_not_find_each_others_levels_odd(levels):
    random = np.random.default_rng(0)
    tables = [
        pd.DataFrame({"shop": random.choice(list(x), 500), "z": random.normal(size=500)})
        for x in levels
    ]
    merged = bagwood.merge([IsolationForest(random_state=k).fit(x) for k, x in enumerate(tables)])
    assert np.mean(merged.predict(pd.concat(tables)) == -1) < 0.3
    assert merged.predict({"shop": "new", "z": 0.0}) == -1
