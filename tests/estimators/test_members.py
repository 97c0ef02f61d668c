"""Merging, trimming and refitting members, and assigning fitted attributes."""

import copy
import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from support import BAGGING, BOOSTING, FORESTS, answers, make, sample

import bagwood as bw

RFC = "RandomForestClassifier"


def table(levels="abcd", labels=("cat", "dog"), seed=0, n=120):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"x": rng.normal(size=n), "shop": rng.choice(list(levels), n)})
    X["z"] = rng.normal(size=n)
    return X, np.array(labels)[((X.x > 0) + (X.shop > levels[1]) * 1) % len(labels)]


def reloaded(model):
    model.save(file := io.BytesIO())
    return bw.load(io.BytesIO(file.getvalue()))


def by_label(model, X, labels):
    shares = pd.DataFrame(model.predict_proba(X), columns=model.classes_)
    return shares.reindex(columns=labels, fill_value=0).to_numpy()


@pytest.mark.parametrize(
    ("name", "params"),
    [
        (RFC, {"min_samples_leaf": 4}),
        (RFC, {"voting": "hard", "max_depth": 3}),
        ("ExtraTreesClassifier", {}),
        ("BaggingClassifier", {"max_features": 2}),
    ],
)
def test_a_merge_is_the_mean_of_forests_with_other_levels_classes_and_column_order(name, params):
    a = make(name, n_estimators=4, **params).fit(*table("abcd", ("cat", "dog", "eel")))
    X, y = table("cdef", ("ant", "cat"), seed=1)
    b = make(name, n_estimators=12, **params).fit(X.iloc[:, :: -1 if name == RFC else 1], y)
    rows, labels = table("abcdefg", seed=2)[0], ["ant", "cat", "dog", "eel"]
    expected = (by_label(a, rows, labels) + 3 * by_label(b, rows, labels)) / 4

    merged = bw.merge([a, b])
    assert (len(a), len(b), merged.n_estimators) == (4, 12, 16)
    a.estimators_ += b.estimators_
    for model in (merged, a, reloaded(a), pickle.loads(pickle.dumps(merged))):
        assert model.classes_.tolist() == labels
        assert_allclose(model.predict_proba(rows), expected, atol=1e-12)
        assert_array_equal(model.estimators_samples_[5], b.estimators_samples_[1])
        with pytest.raises(ValueError, match="other data"):
            bw.OutOfBag(model, X, y)
    if name == "BaggingClassifier":
        assert_array_equal(merged.estimators_features_[5], b.estimators_features_[1])
        members = [by_label(tree, rows, labels) for tree in merged.estimators_]
        assert_allclose(np.mean(members, axis=0), expected, atol=1e-12)
        with pytest.raises(ValueError, match="same order"):
            bw.merge([a, b.fit(X.iloc[:, ::-1], y)])


@pytest.mark.parametrize("params", [{}, {"leaf_estimate": "oob"}])
@pytest.mark.parametrize("name", [FORESTS[0], FORESTS[1], BAGGING[1]])
def test_merged_members_keep_their_bags(name, params):
    X, y = sample(name)
    a, b = (make(name, n_estimators=20, random_state=k, **params).fit(X, y) for k in (0, 1))
    merged = reloaded(bw.merge([a, b]))
    parts, whole = [bw.OutOfBag(x, X, y) for x in (a, b)], bw.OutOfBag(merged, X, y)
    assert_array_equal(whole.member_scores(), np.concatenate([x.member_scores() for x in parts]))
    if not params:
        sums = sum(x.prediction.T * x.counts for x in parts)
        assert_allclose(whole.prediction.T, sums / sum(x.counts for x in parts))
        assert whole.importance().mean.argmax() == 0


@pytest.mark.parametrize("name", FORESTS + BAGGING + BOOSTING)
def test_the_first_members_are_the_smaller_model(name):
    X, y = sample(name)
    params = {"max_features": 3} if name in BAGGING else {}
    model, small = (make(name, n_estimators=n, **params).fit(X, y) for n in (10, 4))
    twin = copy.copy(model)
    model.estimators_ = model.estimators_[:4]
    del twin.estimators_[4:]
    for trimmed in (model, twin, reloaded(model)):
        assert_array_equal(answers(trimmed, X), answers(small, X))
        assert_array_equal(trimmed.feature_importances_, small.feature_importances_)
    assert "fits" not in model.__getstate__()["state"].get("bagging", {})


def test_what_was_measured_on_other_members_goes():
    X, y = sample()
    model = make(FORESTS[1], n_estimators=30, oob_score=True, uncertainty=True).fit(X, y)
    model.estimators_ = model.estimators_[:3]
    assert not hasattr(model, "oob_score_")
    with pytest.raises(ValueError, match="merged or trimmed"):
        model.predict_interval(X)


def test_a_warm_start_after_a_trim_makes_no_member_twice():
    X, y = sample()
    model = make(BAGGING[1], max_features=3, warm_start=True).fit(X, y)
    kept = model.estimators_samples_[5:]
    model.estimators_ = model.estimators_[5:]
    model = reloaded(model.fit(X, y))
    assert len({bag.tobytes() for bag in model.estimators_samples_}) == 10
    assert_array_equal(model.estimators_samples_[:5], kept)
    for tree, bag in zip(model.estimators_, model.estimators_samples_, strict=True):
        assert tree.tree_.value[0].item() == pytest.approx(y[bag].mean())


@pytest.mark.parametrize(("name", "params"), [(RFC, {}), (BAGGING[0], {"max_features": 2})])
def test_an_ensemble_follows_a_refitted_member(name, params):
    X, y = table()
    model = make(name, **params).fit(X, y)
    tree = model.estimators_[3]
    for levels in ("abcd", "cdxy"):
        rows, labels = table(levels, ("dog", "fox"), seed=3)
        tree.fit(rows[tree.feature_names_in_], labels)
        members = [by_label(x, rows, ["cat", "dog", "fox"]) for x in model.estimators_]
        assert_allclose(model.predict_proba(rows), np.mean(members, axis=0), atol=1e-12)
    assert_array_equal(reloaded(model).predict_proba(rows), model.predict_proba(rows))
    assert not hasattr(model, "estimators_samples_")


def test_every_forest_that_holds_a_tree_follows_its_refits():
    X, y = sample()
    first, second = (make(FORESTS[1], random_state=k).fit(X, y) for k in (0, 1))
    tree = first[0]
    second.estimators_ += [tree]
    for shift in (10, 20):
        tree.fit(X, y + shift)
        for model in (first, second):
            assert_allclose(model.predict(X), np.mean([x.predict(X) for x in model], axis=0))
            assert any(member is tree for member in model)


def test_a_forest_can_be_made_of_trees():
    X, y = sample()
    trees = [make("DecisionTreeRegressor", max_depth=k).fit(X, y) for k in (1, 2, 3)]
    model = bw.RandomForestRegressor()
    model.estimators_ = trees
    assert_allclose(model.predict(X), np.mean([tree.predict(X) for tree in trees], axis=0))


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (lambda X, y: make(RFC).fit(X[["x", "z"]], y)[0], "2 columns"),
        (lambda X, y: make(RFC).fit(X.rename(columns={"z": "w"}), y)[0], "'w'"),
        (lambda X, y: make(RFC).fit(X.assign(shop=1), y)[0], "'shop' in different ways"),
        (lambda X, y: make(RFC).fit(X, y == "cat")[0], "mix text"),
        (lambda X, y: make(RFC, criterion="entropy").fit(X, y)[0], "one criterion"),
        (lambda X, y: make(RFC, leaf_estimate="oob").fit(X, y)[0], "leaf_estimate"),
        (lambda X, y: make(FORESTS[1]).fit(X, X.x)[0], "criterion"),
        (lambda X, y: sklearn.tree.DecisionTreeClassifier().fit(X[["x"]], y), "from_sklearn"),
        (lambda X, y: bw.DecisionTreeClassifier(), "not fitted"),
    ],
)
def test_a_member_that_does_not_fit_in_is_refused_and_nothing_is_lost(other, cause):
    X, y = table()
    model = make(RFC).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises((TypeError, ValueError), match=f"{cause}.* undone"):
        model.estimators_ += [other(X, y)]
    assert len(model.estimators_) == 10
    assert_array_equal(model.predict_proba(X), expected)


def test_other_learners_merge_with_their_own_columns_and_classes():
    X, y = sample("Classifier")
    a = make(BAGGING[0], estimator=KNeighborsClassifier(), max_features=2).fit(X, y)
    b = make(BAGGING[0], estimator=LogisticRegression(), n_jobs=1).fit(X, y + 1)
    expected = (by_label(a, X, range(4)) + by_label(b, X, range(4))) / 2
    merged = pickle.loads(pickle.dumps(bw.merge([a, b])))
    assert_allclose(merged.predict_proba(X), expected, atol=1e-12)
    with pytest.raises(ValueError, match=r"bagwood\.merge"):
        b.estimators_ += a.estimators_
    merged.estimators_ = merged.estimators_[:10]
    merged.estimators_features_ = merged.estimators_features_[:10]
    assert_allclose(merged.predict_proba(X), by_label(a, X, range(4)), atol=1e-12)


@pytest.mark.parametrize("name", FORESTS[:1] + BAGGING[:1] + BOOSTING[:1])
def test_members_have_seeds_from_which_no_wrong_bag_can_be_drawn(name):
    seeds = [tree.random_state for tree in make(name).fit(*sample(name)).estimators_]
    assert len(set(seeds)) == 10
    with pytest.raises(ValueError, match="Seed"):
        np.random.RandomState(min(seeds))


def test_other_learners_follow_assigned_classes_but_keep_their_names():
    X, y = table()
    model = make(BAGGING[0], estimator=KNeighborsClassifier(), n_jobs=1).fit(X := X[["x", "z"]], y)
    expected = model.predict(X) == "cat"
    model.classes_ = [True, False]
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), expected)
    model.feature_names_in_ = ["p", "q"]
    with pytest.raises(ValueError, match="estimators keep their own"):
        model.predict(X)


@pytest.mark.parametrize("name", ["DecisionTreeClassifier", RFC, BOOSTING[0]])
def test_assigned_classes_and_names_take_effect_and_are_kept(name):
    model, (X, y) = make(name), sample(name)
    X, labels = pd.DataFrame(X, columns=list("abcd")), np.array(["low", "mid", "high"])
    expected = labels[model.fit(X, y).predict(X)]
    model.classes_, model.feature_names_in_ = labels.tolist(), list("pqrs")
    X = X.set_axis(list("pqrs"), axis=1).iloc[:, ::-1]
    for same in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(same.predict(X), expected)
    del model.feature_names_in_
    assert_array_equal(model.predict(X.to_numpy()[:, ::-1]), expected)
    model.classes_ = ["low", "high"]
    with pytest.raises(ValueError, match="classes_ must hold 3"):
        model.predict(X)
    assert model.fit(X, y).classes_.tolist() == [0, 1, 2]


def test_assigned_votes_and_weights_take_effect():
    X, y = sample("Classifier")
    forest = make(RFC, max_depth=2).fit(X, y).set_params(voting="hard")
    hard = make(RFC, max_depth=2, voting="hard").fit(X, y)
    assert_array_equal(forest.predict_proba(X), hard.predict_proba(X))
    boosted = make(BOOSTING[0]).fit(X, y)
    boosted.estimator_weights_ = [1e-9, 1.0] + [0] * 8
    assert_array_equal(reloaded(boosted).predict(X), boosted[1].predict(X))


def test_models_go_to_and_from_file_objects(tmp_path):
    X, y = sample()
    models, file = [make(name).fit(X, y) for name in (FORESTS[1], BOOSTING[1])], io.BytesIO()
    for model in models:
        model.save(file)
    file.seek(0)
    for model in models:
        assert_array_equal(bw.load(file).predict(X), model.predict(X))
    with (tmp_path / "text").open("w") as text, pytest.raises(ValueError, match="open as text"):
        models[0].save(text)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("theirs", [["0", "1"], ["1", "x"], [0, "1"]], ids=str)
def test_levels_that_are_numbers_in_some_members_and_text_in_others_are_refused(theirs, order):
    a, b = (
        make(RFC).fit(pd.DataFrame({"c": pd.Categorical(levels * 10)}), [0, 1] * 10)
        for levels in ([0, 1], theirs)[::order]
    )
    with pytest.raises(ValueError, match=r"Column 'c' has categories such as .* one type"):
        bw.merge([a, b])
    with pytest.raises(ValueError, match="one type"):
        a.estimators_ += b.estimators_


@pytest.mark.parametrize(("limit", "most"), [("MEMBERS", 5), ("LEVELS", 4), ("CLASSES", 2)])
def test_merged_members_keep_to_the_limits(limit, most, monkeypatch):
    a = make(RFC, n_estimators=3).fit(*table())
    b = make(RFC, n_estimators=3).fit(*table("cdef", ("dog", "eel")))
    monkeypatch.setattr(f"bagwood.limits.{limit}", most)
    counted = {"MEMBERS": "Estimators", "LEVELS": "Categories"}.get(limit, limit)
    with pytest.raises(ValueError, match=f"(?i){counted}.* limit of {most}"):
        bw.merge([a, b])
    with pytest.raises(ValueError, match=f"limit of {most}"):
        a.estimators_ += b.estimators_
