"""OutOfBag against slow references that use only a model's public members and bags."""

import pickle
import runpy
import tracemalloc
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from sklearn import config_context, ensemble, metrics
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import _safe_indexing
from support import oob_chances

from bagwood import (
    AdaBoostClassifier,
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesRegressor,
    OutOfBag,
    RandomForestClassifier,
    RandomForestRegressor,
    load,
)
from bagwood.analysis.importance import SHUFFLES
from bagwood.engine.bags import stream
from bagwood.estimators.base import fitted_of

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* rows (were in every bootstrap|have no out-of-bag)"
)

N = 150
random = np.random.default_rng(0)
NUMBERS = random.normal(size=(N, 4))
VALUE = 2 * NUMBERS[:, 0] + NUMBERS[:, 1] + random.normal(size=N) / 2
TWO, THREE = np.where(VALUE > 0, 1, -1), np.digitize(VALUE, [-1, 1])
WEIGHTS = random.random(N) * (random.random(N) > 0.1)
FRAME = pd.DataFrame(
    {
        "size": np.where(random.random(N) < 0.2, np.nan, NUMBERS[:, 0]),
        "kind": [f"k{x:.0f}" for x in NUMBERS[:, 1] * 6],  # some bags lack the rare levels
        "noise": NUMBERS[:, 2],
    }
)
SPARSE = sparse.csr_array(NUMBERS * (NUMBERS > 0))
CASES = {
    "two classes": (RandomForestClassifier(), NUMBERS, TWO, {}),
    "mixed leaves": (RandomForestClassifier(min_samples_leaf=5), NUMBERS, THREE, {}),
    "hard": (RandomForestClassifier(max_depth=3, voting="hard"), NUMBERS, THREE, {}),
    "frame": (RandomForestClassifier(), FRAME, THREE, {"sample_weight": WEIGHTS}),
    "regression": (RandomForestRegressor(), FRAME, VALUE + 1e4, {"sample_weight": WEIGHTS}),
    "groups": (RandomForestRegressor(), NUMBERS, VALUE, {"groups": np.arange(N) // 3}),
    "sparse": (ExtraTreesRegressor(max_samples=0.6), SPARSE, VALUE, {}),
    "outputs": (RandomForestRegressor(), NUMBERS, np.c_[VALUE, 9 * NUMBERS[:, 2]], {}),
    "subspaces": (BaggingClassifier(max_features=3), np.float32(NUMBERS), TWO, {}),
    "learner": (
        BaggingClassifier(GaussianNB(), max_features=3, bootstrap_features=True),
        NUMBERS,
        THREE,
        {"sample_weight": WEIGHTS},
    ),
    "labels only": (BaggingClassifier(RidgeClassifier()), NUMBERS, np.array([*"cab"])[THREE], {}),
    "sparse learner": (BaggingRegressor(Ridge()), SPARSE, VALUE, {}),
}
CLASSIFIERS = [name for name, case in CASES.items() if hasattr(case[0], "voting")]


@cache
def fitted(name):
    model, X, y, extra = CASES[name]
    model.set_params(n_estimators=9, oob_score=True, random_state=1, n_jobs=1).fit(X, y, **extra)
    classes = getattr(model, "classes_", None)
    return SimpleNamespace(
        model=model,
        X=X,
        y=y if classes is None else np.searchsorted(classes, y),
        classifies=classes is not None,
        weights=extra.get("sample_weight", np.ones(N)),
        own_weights=extra.get("sample_weight", 1) / oob_chances(model),  # for one member's rows
        left_out=np.array([~np.isin(np.arange(N), bag) for bag in model.estimators_samples_]),
        oob=OutOfBag(model, X, y, extra.get("sample_weight")),
    )


def answer(case, t, X):
    """Member t's probabilities or values."""
    member = case.model.estimators_[t]
    if hasattr(case.model, "estimators_features_"):
        X = _safe_indexing(X, case.model.estimators_features_[t], axis=1)
    if not case.classifies:
        return member.predict(X)
    if case.model.voting == "soft" and hasattr(member, "predict_proba"):
        return member.predict_proba(X)
    return 1.0 * (member.predict(X)[:, None] == case.model.classes_)


def score(case, answers, rows, scoring=None, alone=True):
    y, weights = case.y[rows], (case.own_weights if alone else case.weights)[rows]
    if case.classifies and scoring:
        squares = ((answers - np.eye(answers.shape[1])[y]) ** 2).sum(axis=1)
        return -np.average(squares, weights=weights) / (2 if answers.shape[1] == 2 else 1)
    if case.classifies:
        return metrics.accuracy_score(y, answers.argmax(axis=1), sample_weight=weights)
    if scoring:
        return -metrics.mean_absolute_error(y, answers, sample_weight=weights)
    return metrics.r2_score(y, answers, sample_weight=weights)


def scorer(case, named):
    if named and case.classifies and len(case.model.classes_) > 2:
        pytest.importorskip("sklearn", minversion="1.7")  # whose Brier score takes many classes
    return (
        None if not named else "neg_brier_score" if case.classifies else "neg_mean_absolute_error"
    )


def own_prediction(model):
    return model.oob_decision_function_ if hasattr(model, "voting") else model.oob_prediction_


@pytest.mark.parametrize("name", CASES)
def test_prediction_is_the_models_own(name):
    case = fitted(name)
    np.testing.assert_array_equal(case.oob.prediction, own_prediction(case.model))
    np.testing.assert_array_equal(case.oob.counts, case.left_out.sum(axis=0))
    assert case.oob.score() == case.model.oob_score_


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_curve_and_member_scores(name, named):
    case = fitted(name)
    scoring, sums, curve, alone = scorer(case, named), 0, [], []
    for t, out in enumerate(case.left_out):
        answers = answer(case, t, case.X)
        sums, counts = sums + (answers.T * out).T, case.left_out[: t + 1].sum(axis=0)
        judged = counts > 0
        curve.append(score(case, (sums[judged].T / counts[judged]).T, judged, scoring, False))
        alone.append(score(case, answers[out], out, scoring))
    np.testing.assert_allclose(case.oob.curve(scoring), curve, rtol=1e-9)
    np.testing.assert_allclose(case.oob.member_scores(scoring), alone, rtol=1e-9)


@pytest.mark.parametrize("named", [False, True])
@pytest.mark.parametrize("name", CASES)
def test_importance_equals_predicting_shuffled_rows_again(name, named):
    case = fitted(name)
    scoring, falls = scorer(case, named), np.zeros((9, case.X.shape[1]))
    y = case.y.reshape(N, -1)
    variance = np.diag(np.atleast_2d(np.cov(y.T, aweights=case.weights, ddof=0)))

    def judge(t, X, rows):
        answers = answer(case, t, X)
        if scoring or case.classifies:
            return score(case, answers, rows, scoring)
        errors = (answers.reshape(len(rows), -1) - y[rows]) ** 2 / variance
        return -np.average(errors.mean(axis=1), weights=case.own_weights[rows])

    for t, out in enumerate(case.left_out):
        rows = np.flatnonzero(out & (case.weights > 0))
        rows = stream(fitted_of(case.model).parts["bagging"].seed ^ SHUFFLES, t).permutation(rows)
        X = _safe_indexing(case.X.toarray() if sparse.issparse(case.X) else case.X, rows)
        before = judge(t, X, rows)
        for j in range(X.shape[1]):
            shuffled = X.copy()
            cells = getattr(shuffled, "iloc", shuffled)
            cells[:, j] = np.roll(cells[:, j], -1)
            falls[t, j] = before - judge(t, shuffled, rows)
    found = case.oob.importance(scoring)
    np.testing.assert_allclose(found.mean, falls.mean(axis=0), atol=1e-9)
    assert (found.std_error >= stats.sem(falls) - 1e-9).all()
    assert found.names == list(getattr(case.X, "columns", ["x0", "x1", "x2", "x3"]))


@pytest.mark.parametrize("classifies", [True, False])
def test_noise_is_within_its_standard_errors_however_many_trees(classifies):
    scores = []
    for seed in range(8):
        random = np.random.default_rng(seed)
        X = random.normal(size=(150, 9))
        X[:, 0], X[:, 1] = X[:, 0] > 0, random.integers(40, size=150)
        y = 2 * X[:, 0] + random.normal(size=150)
        y = y > 1 if classifies else y
        kind = RandomForestClassifier if classifies else RandomForestRegressor
        model = kind(200, categorical_features=[1], random_state=seed, n_jobs=1).fit(X, y)
        found = OutOfBag(model, X, y).importance()
        scores.append(found.mean / found.std_error)
    signal, noise = np.array(scores)[:, 0], np.array(scores)[:, 1:]
    assert signal.min() > 3
    assert abs(noise.mean()) < 0.4 and 0.7 < noise.std() < 1.3


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipelines_text_column_is_shuffled_whole(frame):
    X = frame({"noise": NUMBERS[:, 2], "word": [f"w{k}" for k in THREE]})
    if frame is pd.DataFrame:
        X.index = X.index[::-1] // 2
    encode = make_column_transformer((OneHotEncoder(), [1]), remainder="passthrough")
    encode.set_params(onehotencoder__sparse_output=False)  # or scikit-learn 1.6 fails on Polars
    model = BaggingRegressor(make_pipeline(encode, Ridge()), 4, random_state=0, n_jobs=1)
    found = OutOfBag(model.fit(X, THREE), X, THREE).importance()
    assert found.names == ["noise", "word"]
    assert found.mean == pytest.approx([0, 2], abs=0.3)
    assert repr(found).splitlines()[1].startswith("word")


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_strength_and_correlation_follow_breiman(name):
    case = fitted(name)
    votes = np.array([answer(case, t, case.X).argmax(axis=1) for t in range(9)])
    margins, rivals = {}, np.zeros(N, int)
    for i in np.flatnonzero(case.left_out.any(axis=0)):
        own = votes[case.left_out[:, i], i]
        share = {k: np.mean(own == k) for k in range(case.model.n_classes_)}
        right = share.pop(case.y[i])
        rivals[i] = max(share, key=share.get)
        margins[i] = right - share[rivals[i]]
    weights, margin = case.weights[list(margins)], np.array(list(margins.values()))
    strength = np.average(margin, weights=weights)
    p1, p2 = (
        np.average(votes == k, axis=1, weights=case.left_out * case.own_weights)
        for k in (case.y, rivals)
    )
    variance = np.average(margin**2, weights=weights) - strength**2
    correlation = variance / np.mean(np.sqrt(p1 + p2 - (p1 - p2) ** 2)) ** 2

    found, error = case.oob.diversity(), 1 - p1.mean()
    assert found.strength == pytest.approx(strength)
    assert found.correlation == pytest.approx(correlation)
    bound = correlation * (1 - strength**2) / strength**2
    assert found.bound == pytest.approx(bound if strength > 0 else np.inf)
    assert found.member_error == pytest.approx(error)
    assert found.ensemble_error == pytest.approx(1 - case.model.oob_score_)
    assert found.error_curve == pytest.approx(1 - case.oob.curve())
    if case.model.n_classes_ == 2:
        assert found.independent_error == pytest.approx(stats.binom.cdf(4, 9, 1 - error))
        assert found.hoeffding_bound == pytest.approx(np.exp(-9 * (2 * error - 1) ** 2 / 2))
    else:
        assert found.independent_error is found.hoeffding_bound is None


@pytest.mark.parametrize("name", ["regression", "outputs", "sparse learner"])
def test_diversity_in_regression(name):
    oob = fitted(name).oob
    found, errors = oob.diversity(), -oob.member_scores("neg_mean_squared_error")
    assert found.member_error == pytest.approx(errors.mean())
    assert found.error_curve == pytest.approx(-oob.curve("neg_mean_squared_error"))
    assert found.correlation == pytest.approx(found.ensemble_error / np.sqrt(errors).mean() ** 2)
    assert found.ensemble_error <= found.bound and found.strength is None


def test_members_that_are_always_right_or_mostly_wrong():
    X, y = np.arange(40.0)[:, None], np.arange(40) % 2
    wrong = OutOfBag(BaggingClassifier(random_state=0).fit(X, y), X, y).diversity()
    assert wrong.strength < 0 and wrong.bound == np.inf and wrong.hoeffding_bound is None
    right = OutOfBag(BaggingClassifier(random_state=0).fit(X % 2, y), X % 2, y).diversity()
    assert (right.strength, right.bound, right.independent_error) == (1, 0, 0)
    assert np.isnan(right.correlation)


# Small and large leaves are searched in different ways.
@pytest.mark.parametrize("depth", [None, 1, 2, 3])
@pytest.mark.parametrize("n_trees", [1, 7, 40])
def test_neighbors_and_outliers_match_the_full_matrix(depth, n_trees):
    random = np.random.default_rng(n_trees)
    X, weights = random.normal(size=(700, 6)), random.random(700) > 0.05
    y = np.digitize(X[:, :4].sum(axis=1) + random.normal(size=700), [-1, 1])
    model = RandomForestClassifier(n_trees, max_depth=depth, max_features=1, random_state=0)
    oob = OutOfBag(model.fit(X, y, weights), X, y, weights)
    matrix = sum(np.equal.outer(leaves, leaves) * 1 for leaves in model.apply(X).T) / n_trees
    matrix *= np.outer(weights, weights)

    expected = np.full(700, np.nan)
    for own in (weights & (y == k) for k in range(3)):
        raw = 1 / (matrix[own][:, own] ** 2).sum(axis=1)
        excess = raw - np.median(raw)
        expected[own] = excess / (np.median(abs(excess)) or abs(excess).mean() or 1)
    np.testing.assert_allclose(oob.outliers(), expected, atol=1e-6)

    np.fill_diagonal(matrix, 0)
    for k in (3, 600):
        indices, proximity = oob.neighbors(k)
        np.testing.assert_array_equal(proximity, -np.sort(-matrix)[:, :k])
        np.testing.assert_array_equal(indices < 0, proximity == 0)
        found = np.take_along_axis(matrix, indices, axis=1) * (indices >= 0)
        np.testing.assert_array_equal(found, proximity)
        ordered = np.sort(indices)
        assert ((np.diff(ordered) > 0) | (ordered[:, 1:] < 0)).all()


def test_a_mislabelled_row_is_the_first_outlier():
    y, row = NUMBERS[:, 0] > 0, NUMBERS[:, 0].argmax()
    y[row] = False
    model = RandomForestClassifier(random_state=0).fit(NUMBERS, y)
    assert OutOfBag(model, NUMBERS, y).outliers().argmax() == row


def test_a_classifier_with_two_outputs():
    y = np.c_[THREE, VALUE > 1]
    model = RandomForestClassifier(15, oob_score=True, random_state=0).fit(NUMBERS, y)
    oob = OutOfBag(model, NUMBERS, y)
    np.testing.assert_array_equal(oob.prediction, model.oob_decision_function_)
    assert oob.curve()[-1] == model.oob_score_
    assert oob.importance().mean.argmax() == 0 and np.isfinite(oob.outliers()).all()
    with pytest.raises(ValueError, match="one output"):
        oob.diversity()


@pytest.mark.parametrize(
    ("model", "y", "groups"),
    [
        (RandomForestClassifier(), THREE, None),
        (RandomForestClassifier(voting="hard", class_weight="balanced"), TWO, None),
        (BaggingRegressor(), VALUE, np.arange(N) % 50),
    ],
)
def test_out_of_bag_leaves_give_the_scores_of_the_models_own_beginnings(model, y, groups):
    model.set_params(leaf_estimate="oob", oob_score=True, random_state=0)
    models = [clone(model).set_params(n_estimators=t) for t in range(1, 7)]
    scores = [each.fit(FRAME, y, WEIGHTS, groups).oob_score_ for each in models]
    oob = OutOfBag(models[-1], FRAME, y, WEIGHTS)
    np.testing.assert_array_equal(oob.prediction, own_prediction(models[-1]))
    np.testing.assert_allclose(oob.curve(), scores)

    in_bag = clone(models[-1]).set_params(leaf_estimate="in_bag").fit(FRAME, y, WEIGHTS, groups)
    usual = OutOfBag(in_bag, FRAME, y, WEIGHTS)
    np.testing.assert_array_equal(oob.importance().mean, usual.importance().mean)
    assert (oob.counts <= usual.counts).all() and (oob.counts < usual.counts).any()
    if hasattr(model, "voting"):
        assert oob.diversity().member_error == pytest.approx(1 - oob.member_scores().mean())


def test_a_model_that_tuned_itself():
    model = RandomForestClassifier("auto", max_features="oob", oob_score=True, random_state=0)
    curve = OutOfBag(model.fit(NUMBERS, TWO), NUMBERS, TWO).curve()
    assert (len(curve), curve[-1]) == (model.n_estimators_, model.oob_score_)


@pytest.mark.parametrize("name", ["frame", "groups", "subspaces"])
def test_a_loaded_model_gives_the_same_results(name, tmp_path):
    case, (_, X, y, extra) = fitted(name), CASES[name]
    case.model.save(tmp_path / "model.bagwood")
    oob = OutOfBag(load(tmp_path / "model.bagwood"), X, y, extra.get("sample_weight"))
    np.testing.assert_equal(results(oob), results(case.oob))


def results(oob):
    found = oob.importance()
    return [oob.curve(), found.mean, found.std_error, *oob.neighbors(2), oob.outliers()]


@pytest.mark.parametrize("kind", [RandomForestRegressor, RandomForestClassifier])
def test_threads_pickling_and_a_later_fit_change_no_bit(kind):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(4000, 3)), random.random(4000)
    y = np.round(X[:, 0] + random.normal(size=4000))
    model = kind(12, min_samples_leaf=3, random_state=0, n_jobs=1).fit(X, y, weights)
    copy = pickle.loads(pickle.dumps(model)).set_params(n_jobs=3)
    one, three = OutOfBag(model, X, y, weights), OutOfBag(copy, X, y, weights)
    copy.fit(X[:50], y[:50])
    np.testing.assert_equal(results(one), results(three))


@pytest.mark.filterwarnings("ignore:R.2 score is not well-defined")
@pytest.mark.parametrize(
    "y", [[1.0, 2], [3, 3, 3, 3], [0.5, 0.5, 0.5, 0.5, 7], [1e-100, 0, 3e-100]]
)
@pytest.mark.parametrize("seed", range(4))
def test_tiny_tables_score_as_scikit_learn_does(y, seed):
    X = np.arange(len(y))[:, None]
    oob = OutOfBag(RandomForestRegressor(4, random_state=seed).fit(X, y), X, y)
    np.testing.assert_allclose(oob.curve(), oob.curve(metrics.r2_score), atol=1e-9)
    assert oob.importance().mean.shape == (1,)


def test_gaps_are_counted_in_a_warning():
    model = RandomForestClassifier(2, random_state=0).fit(NUMBERS, TWO)
    gaps = len(np.intersect1d(*model.estimators_samples_))
    with pytest.warns(UserWarning, match=f"{gaps} of 150 rows"):
        assert np.isnan(OutOfBag(model, NUMBERS, TWO).prediction).all(axis=1).sum() == gaps


@pytest.mark.filterwarnings("error::sklearn.exceptions.UndefinedMetricWarning")
def test_members_whose_rows_lack_a_class_have_no_auc():
    y = np.isin(np.arange(N), np.argsort(VALUE)[-2:])
    model = RandomForestClassifier(12, random_state=0).fit(NUMBERS, y)
    oob = OutOfBag(model, NUMBERS, y)
    lacking = [np.isin(np.flatnonzero(y), bag).all() for bag in model.estimators_samples_]
    assert any(lacking) and np.isnan(oob.member_scores("roc_auc")).tolist() == lacking
    assert np.isfinite(oob.importance("roc_auc").mean).all()


def test_memory_is_far_below_rows_by_members_by_classes():
    X = np.random.default_rng(0).random((2000, 3))
    y = (X[:, 0] * 50).astype(int)
    model = RandomForestClassifier(100, random_state=0, n_jobs=1).fit(X, y)
    tracemalloc.start()
    oob = OutOfBag(model, X, y)
    results(oob), oob.diversity(), oob.member_scores()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 100 * 50 * 8 / 10


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        (FRAME[1:], THREE[1:], WEIGHTS[1:], "149 rows, not 150"),
        (FRAME[::-1], THREE[::-1], WEIGHTS[::-1], "another order"),
        (FRAME.assign(noise=0.0), THREE, WEIGHTS, "column 'noise' of X has other values"),
        (FRAME.drop(columns="kind"), THREE, WEIGHTS, "lacks columns .*'kind'"),
        (FRAME, THREE[::-1], WEIGHTS, "y has other values"),
        (FRAME, THREE, None, "sample_weight has other values"),
    ],
)
def test_other_data_is_refused_by_what_differs(X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        OutOfBag(fitted("frame").model, X, y, weights)


def test_the_same_data_in_another_frame_is_accepted():
    case = fitted("frame")
    X = pl.from_pandas(FRAME).select("noise", "kind", "size")
    np.testing.assert_equal(results(OutOfBag(case.model, X, THREE, WEIGHTS)), results(case.oob))


def test_models_without_out_of_bag_rows_are_refused():
    with pytest.raises(NotFittedError):
        OutOfBag(RandomForestClassifier(), NUMBERS, TWO)
    for other in (AdaBoostClassifier(), ensemble.RandomForestClassifier()):
        with pytest.raises(TypeError, match=type(other).__name__):
            OutOfBag(other, NUMBERS, TWO)
    with pytest.raises(ValueError, match="bootstrap=True"):
        OutOfBag(ExtraTreesRegressor(2).fit(NUMBERS, VALUE), NUMBERS, VALUE)
    model = RandomForestRegressor(2, warm_start=True).fit(NUMBERS[:99], VALUE[:99])
    with pytest.raises(ValueError, match="warm start"):
        OutOfBag(model.set_params(n_estimators=4).fit(NUMBERS, VALUE), NUMBERS, VALUE)


def test_bad_requests_name_their_cause():
    oob = fitted("mixed leaves").oob
    for method in (oob.score, oob.curve, oob.member_scores, oob.importance):
        with pytest.raises(ValueError, match="scoring='acuracy'"):
            method("acuracy")
        with pytest.raises(ValueError, match="multiclass"):
            method("f1")
    for k in (0, N, 2.5, True):
        with pytest.raises(ValueError, match="k must be a whole number from 1 to 149"):
            oob.neighbors(k)
    with pytest.raises(ValueError, match="not trees"):
        fitted("learner").oob.outliers()


def test_documents_have_a_score_but_no_columns():
    texts = [f"the answer is {word}" for word in np.where(TWO > 0, "yes", "no")]
    model = BaggingClassifier(make_pipeline(CountVectorizer(), MultinomialNB()), 3, n_jobs=1)
    oob = OutOfBag(model.fit(texts, TWO), texts, TWO)
    assert oob.curve().tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="needs X to be a table"):
        oob.importance()


def test_the_example_shows_correlation_and_strength_falling(capsys):
    example = Path(__file__).parents[2] / "examples" / "strength_and_correlation.py"
    runpy.run_path(str(example), run_name="__main__")
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    k, correlation, strength = np.array([x[:3] for x in lines if x and x[0].isdigit()], float).T
    assert (k[0], k[-1]) == (64, 1)
    assert (np.diff(correlation) < 0).all()
    assert (np.diff(strength[1:]) < 0).all() and strength[-1] < strength[0] - 0.1


def test_members_are_asked_under_the_callers_configuration():
    X = pd.DataFrame(NUMBERS, columns=list("abcd"))
    by_name = make_column_transformer(("passthrough", ["a"]))
    learner = make_pipeline(StandardScaler(), by_name, Ridge())
    with config_context(transform_output="pandas"):
        model = BaggingRegressor(learner, 2, oob_score=True, n_jobs=1).fit(X, VALUE)
        oob = OutOfBag(model, X, VALUE)
        assert oob.score() == pytest.approx(model.oob_score_)
        assert np.flatnonzero(oob.importance().mean).tolist() == [0]
