"""Survival forests, against slow versions of the textbook formulas."""

import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from model_zoo import assert_same
from numpy.testing import assert_allclose, assert_array_equal
from reference import cuts
from scipy import sparse, stats
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagwood
from bagwood import ExtraSurvivalTrees, OutOfBag, RandomSurvivalForest
from bagwood.engine.nodes import NodeTable
from bagwood.estimators.base import fitted_of

KINDS = [RandomSurvivalForest, ExtraSurvivalTrees]


def outcome(event, time):
    return np.array(list(zip(event, time, strict=True)), [("event", bool), ("time", float)])


def sample(n=120, seed=0, *, ties=False):
    """Columns of many, few and two values, one with gaps. The first two matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 0
    time = rng.exponential(np.exp(-X[:, 0] - X[:, 1] / 2))
    X[rng.random(n) < 0.15, 3] = np.nan
    return X, outcome(rng.random(n) < 0.7, np.floor(time * 4) if ties else time)


def at_risk_and_events(y, w, times):
    return w @ (y["time"][:, None] >= times), (w * y["event"]) @ (y["time"][:, None] == times)


def log_rank(y, w, left, unit=1):
    """None without a variance."""
    times = np.unique(y["time"][y["event"]])
    (n, d), (n1, d1) = at_risk_and_events(y, w, times), at_risk_and_events(y, w * left, times)
    terms = d * n1 / n * (1 - n1 / n) * (n - d) / np.maximum(n - unit, unit)
    return (d1 - d * n1 / n).sum() ** 2 / terms.sum() if terms.sum() > 1e-12 * unit else None


def harrell(y, risk, w=None):
    time, event, w = y["time"], y["event"], np.ones(len(y)) if w is None else w
    outlives = (time[:, None] < time) | ((time[:, None] == time) & ~event)
    pairs = event[:, None] * outlives * np.outer(w, w)
    return (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()


def test_the_reference_is_the_log_rank_test_of_scipy():
    X, y = sample(ties=True)
    left = X[:, 0] < 0
    sides = (stats.CensoredData.right_censored(y[k]["time"], ~y[k]["event"]) for k in (left, ~left))
    assert log_rank(y, np.ones(len(y)), left) == pytest.approx(stats.logrank(*sides).statistic ** 2)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("case", ["bootstrap", "weights", "large", "single rows"])
def test_every_split_is_the_best_and_no_leaf_has_one(case, ties):
    X, y = sample(400 if case == "large" else 70, ties=ties)
    least, depth = (1 if case == "single rows" else 3), (2 if case == "large" else 99)
    w = np.exp(np.random.default_rng(1).normal(size=len(y)) * 2) if case == "weights" else None
    model = RandomSurvivalForest(
        1, max_features=None, bootstrap=w is None, min_samples_leaf=least,
        min_samples_split=2, max_depth=depth, random_state=0,
    ).fit(X, y, w)  # fmt: skip
    w = np.bincount(model.estimators_samples_[0], minlength=len(y)) if w is None else w
    table, pending = NodeTable.of(fitted_of(model).trees), [(0, np.flatnonzero(w), 0)]
    assert len(table.left) >= 7
    while pending:
        node, rows, level = pending.pop()
        allowed = [k for x in X[rows].T for k in cuts(x) if least <= k.sum() <= len(rows) - least]
        gains = [log_rank(y[rows], w[rows], left, w[w > 0].min()) for left in allowed]
        gains = [gain for gain in gains if gain is not None]
        if table.left[node] < 0:
            assert level == depth or not gains
            continue
        x = X[rows, table.column[node]]
        left = np.where(np.isnan(x), ~table.missing_right[node], x < table.threshold[node])
        assert min(left.sum(), (~left).sum()) >= least
        made = log_rank(y[rows], w[rows], left, w[w > 0].min())
        assert made >= max(gains) - 1e-8 * w[rows].sum()
        pending += [(table.left[node], rows[left], level + 1)]
        pending += [(table.right[node], rows[~left], level + 1)]


def test_extra_trees_take_the_best_of_their_random_cuts():
    """A column of two values has only one cut."""
    for seed in range(10):
        X, y = sample(seed=seed, ties=seed % 2)
        X = np.random.default_rng(seed).random((len(y), 6)) < 0.3
        model = ExtraSurvivalTrees(1, max_features=None, bootstrap=False).fit(X, y)
        gains = [log_rank(y, np.ones(len(y)), x) for x in X.T]
        assert model[0].tree_.feature[0] == np.argmax(gains)


def test_constant_columns_count_among_those_drawn():
    """Two draws of ten seldom find both columns that vary, so the worse one often wins."""
    X, y = sample()
    X = np.column_stack([y["time"], X[:, 2], np.zeros((len(y), 8))])
    model = RandomSurvivalForest(200, max_features=2, max_depth=1, random_state=0).fit(X, y)
    roots = np.array([tree.tree_.feature[0] for tree in model])
    assert set(roots) == {0, 1} and np.mean(roots) == pytest.approx(22 / 45, abs=0.1)


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_sparse_table(kind):
    X = sparse.lil_array(np.random.default_rng(1).random((1500, 800)) < 0.01, dtype=float)
    X[:, 0] = flag = np.arange(1500)[:, None] % 2
    y = outcome(np.ones(1500), np.random.default_rng(0).exponential(1 + 20 * flag[:, 0]))
    model = kind(3, max_features=0.5, min_samples_leaf=5, random_state=0).fit(X.tocsr(), y)
    assert model.score(X.toarray(), y) > 0.7


def test_one_early_event_scores_below_the_bound_on_gains():
    """Both columns gain more than the node weighs, and the better must still win."""
    y = outcome(np.ones(300), np.arange(300))
    X = np.column_stack([y["time"] < 2, y["time"] < 30])
    gains = [log_rank(y, np.ones(300), x) for x in X.T]
    assert gains[1] > gains[0] > 300
    model = RandomSurvivalForest(8, max_features=None, bootstrap=False, min_samples_leaf=1)
    assert {tree.tree_.feature[0] for tree in model.fit(X, y)} == {1}


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_curves_and_risks_are_those_of_the_leaves_rows(kind, ties):
    (X, y), new = sample(ties=ties), sample(9, seed=1)[0]
    model = kind(4, min_samples_leaf=5, random_state=0).fit(X, y)
    times = np.unique(y["time"])
    hazards = []
    for bag, own, theirs in zip(
        model.estimators_samples_, model.apply(X).T, model.apply(new).T, strict=True
    ):
        weights = np.bincount(bag, minlength=len(y)) * (own == theirs[:, None])
        n, d = at_risk_and_events(y, weights, times)
        hazards.append(d / np.maximum(n, 1))
    survival, hazard = np.cumprod(1 - np.array(hazards), 2), np.cumsum(hazards, 2)
    assert_array_equal(model.unique_times_, times)
    assert_allclose(model.predict_survival_function(new, True), survival.mean(0), atol=1e-12)
    assert_allclose(model.predict_cumulative_hazard_function(new, True), hazard.mean(0))
    assert_allclose(model[2].predict_survival_function(new, True), survival[2], atol=1e-12)
    at_events = np.isin(times, y["time"][y["event"]])
    assert_allclose(model.predict(new), hazard.mean(0)[:, at_events].sum(1))


def test_step_functions_and_chosen_times():
    model = RandomSurvivalForest(1, bootstrap=False).fit(
        np.zeros((4, 1)), [[1, 2], [0, 3], [1, 4], [0, 6]]
    )
    (curve,) = model.predict_survival_function([[0]])
    assert curve.x.tolist() == [2, 3, 4, 6] and curve.domain == (0, 6)
    assert curve([0, 2, 3.9, 4, 6]).tolist() == [1, 0.75, 0.75, 0.375, 0.375]
    assert model.predict_cumulative_hazard_function([[0]])[0](1) == 0
    assert model.predict_survival_function([[0]], times=[9, 1, 2]).tolist() == [[0.375, 1, 0.75]]
    with pytest.raises(ValueError, match="from 0 to 6"):
        curve(7)
    for times in ([], [-1], [np.nan], "soon", [[1]]):
        with pytest.raises(ValueError, match="times must"):
            model.predict_survival_function([[0]], times=times)


@pytest.mark.parametrize("ties", [False, True])
def test_scores_are_harrells_c(ties):
    X, y = sample(ties=ties)
    w = np.random.default_rng(0).random(len(y))
    model = RandomSurvivalForest(30, max_depth=1, oob_score=True, random_state=0).fit(X, y)
    assert model.score(X, y) == pytest.approx(harrell(y, model.predict(X)))
    assert model[0].score(X, y, w) == pytest.approx(harrell(y, model[0].predict(X), w))
    assert model.oob_score_ == pytest.approx(harrell(y, model.oob_prediction_))
    oob = OutOfBag(model, X, y)
    assert oob.score() == oob.score("concordance") == oob.curve()[-1] == model.oob_score_ > 0.6
    assert oob.score(harrell) == pytest.approx(model.oob_score_)


def test_importance_and_its_error():
    """The error is held to the spread over fresh samples."""
    found = []
    for seed in range(12):
        X, y = sample(200, seed)
        oob = OutOfBag(RandomSurvivalForest(20, random_state=seed).fit(X, y), X, y)
        found.append(oob.importance())
    assert_allclose(found[-1].mean, oob.importance(harrell).mean, atol=1e-12)
    means, errors = np.array([x.mean for x in found]), np.array([x.std_error for x in found])
    assert means.mean(0)[0] > means.mean(0)[1] > 0.015 > abs(means.mean(0)[2:]).max()
    assert_allclose(np.log(errors.mean(0) / means.std(0, ddof=1)), 0, atol=np.log(2))


def test_levels_are_ordered_by_their_hazards():
    """The safe levels are censored early, so their times are the shortest."""
    rng = np.random.default_rng(0)
    level = rng.integers(12, size=1200)
    event, end = rng.exponential(np.where(level % 2, 1, 10)), rng.exponential(1 + level // 4 * 3)
    X, y = (
        pd.DataFrame({"ward": pd.Categorical(level.astype(str))}),
        outcome(event < end, np.minimum(event, end)),
    )
    tree = RandomSurvivalForest(1, bootstrap=False, max_depth=1).fit(X, y)[0].tree_
    assert sorted(map(int, tree.left_levels(0))) == [0, 2, 4, 6, 8, 10]


@pytest.mark.parametrize("kind", KINDS)
def test_threads_warm_start_saving_and_forms_of_data_change_no_bit(kind):
    X, y = sample(5000)
    model = kind(3, n_jobs=1, random_state=0).fit(X, y)
    warm = kind(1, n_jobs=3, random_state=0, warm_start=True).fit(X, y)
    model.save(file := io.BytesIO())
    file.seek(0)
    twins = [warm.set_params(n_estimators=3).fit(X, y), bagwood.load(file)]
    twins += [pickle.loads(pickle.dumps(model))]
    columns = {"dead": y["event"], "days": y["time"]}
    for same in (pd.DataFrame(columns), pl.DataFrame(columns)[:, ::-1], y[["time", "event"]]):
        twins.append(kind(3, random_state=0).fit(X, same))
    for twin in twins:
        assert_same(fitted_of(twin).trees, fitted_of(model).trees)
    lean = kind(3, low_memory=True, random_state=0).fit(X, y)
    assert_array_equal(lean.predict(sparse.csr_array(X)), model.predict(X))
    with pytest.raises(ValueError, match="low_memory"):
        lean.predict_survival_function(X)


def test_weights_are_relative_and_act_as_repeats():
    X, y = sample(ties=True)
    w = np.arange(len(y)) % 4
    settings = {"bootstrap": False, "max_features": None, "max_depth": 3, "random_state": 0}
    settings |= {"min_samples_leaf": 1, "min_samples_split": 2}
    expected = RandomSurvivalForest(1, **settings).fit(X.repeat(w, 0), y.repeat(w))
    for scale in (1, 1e-9, 1e30):
        model = RandomSurvivalForest(1, **settings).fit(X, y, w * scale)
        assert_array_equal(model.unique_times_, expected.unique_times_)
        assert_allclose(model.predict(X[w > 0]), expected.predict(X[w > 0]))


def test_memory_follows_the_rows():
    X, y = sample(20_000)
    assert len(pickle.dumps(RandomSurvivalForest(2).fit(X, y))) < 2 * 40 * len(y)


def test_forests_of_other_rows_merge_and_continue():
    (X, y), (more_X, more_y) = sample(), sample(seed=1)
    parts = [RandomSurvivalForest(3).fit(*data) for data in ((X, y), (more_X, more_y))]
    merged = bagwood.merge(parts)
    times = np.union1d(y["time"][y["event"]], more_y["time"][more_y["event"]])
    each = [part.predict_cumulative_hazard_function(X, times=times) for part in parts]
    assert_allclose(merged.predict_cumulative_hazard_function(X, times=times), np.mean(each, 0))
    assert_allclose(merged.predict(X), np.mean(each, 0).sum(1))
    assert_array_equal(merged.unique_times_[merged.is_event_time_], times)
    warm = parts[0].set_params(warm_start=True, n_estimators=5).fit(more_X, more_y)
    at_events = warm.predict_cumulative_hazard_function(X, times=y["time"][y["event"]])
    assert_allclose(warm.predict(X), at_events.sum(1))
    lean = RandomSurvivalForest(2, low_memory=True).fit(X, y)
    assert len(bagwood.merge([lean, lean])) == 4
    with pytest.raises(ValueError, match="low_memory"):
        bagwood.merge([lean, parts[1]])


def test_what_takes_a_model_explains_the_risk():
    X, y = sample()
    model = RandomSurvivalForest(5, random_state=0).fit(X, y)
    risks, found = model.predict(X), bagwood.shap_values(model, X)
    assert_allclose(found.values.sum(1) + found.base_values, risks)
    dependence = bagwood.partial_dependence(model, X, 0, grid=[-1.0, 1.0]).average[0]
    expected = [model.predict(np.where([1, 0, 0, 0], x, X)).mean() for x in (-1, 1)]
    assert_allclose(dependence, expected)
    assert "x0" in bagwood.export_text(model[0])
    search = GridSearchCV(model, {"min_samples_leaf": [5, 100]}, cv=2).fit(X, y)
    assert search.best_params_ == {"min_samples_leaf": 5}


def test_the_plot_draws_each_curve_from_time_zero():
    X, y = sample()
    model = RandomSurvivalForest(3).fit(X, y)
    ax = bagwood.plot.survival(model, X[:2], labels=["$a", "_b"], ax=Figure().add_subplot())
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["$a", "_b"]
    assert_array_equal(ax.lines[1].get_xdata(), [0, *model.unique_times_])
    assert_array_equal(ax.lines[1].get_ydata(), [1, *model.predict_survival_function(X, True)[1]])
    ax = bagwood.plot.survival(model, X, hazard=True, ax=Figure().add_subplot())
    assert ax.get_legend() is None and [line.get_ydata()[0] for line in ax.lines] == [0] * len(X)
    with pytest.raises(ValueError, match="labels has 1"):
        bagwood.plot.survival(model, X, labels=["one"])


def test_what_cannot_take_it_says_so():
    X, y = sample()
    model = RandomSurvivalForest(30, random_state=0).fit(X, y)
    refusals = {
        "no such estimator": lambda: bagwood.to_sklearn(model),
        "no impurity": lambda: model.feature_importances_,
        "diversity needs": lambda: OutOfBag(model, X, y).diversity(),
        "cannot score a survival": lambda: OutOfBag(model, X, y).importance("r2"),
        "Use cross_val_score": lambda: bagwood.compare(X, y, [model]),
        "one criterion": lambda: bagwood.merge(
            [model, bagwood.RandomForestRegressor(2).fit(X, y["time"])]
        ),
        "only by its forest": lambda: model[0].fit(X, y),
        "'n_estimators'": lambda: RandomSurvivalForest("auto").fit(X, y),
        "'max_features'": lambda: RandomSurvivalForest(max_features="oob").fit(X, y),
        "no comparable pair": lambda: model.score(X[:2], [[0, 1], [1, 2]]),
    }
    for message, call in refusals.items():
        with pytest.raises((ValueError, TypeError, AttributeError), match=message):
            call()


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y"),
        ([1, 2, 3], "event, time.* 1 column"),
        ([[1, 2]], "inconsistent"),
        ([[1, 2], [1, -3], [0, 4]], "negative times.*-3 in row 1"),
        ([[0, 2], [0, 3], [0, 4]], "no events"),
        ([[1, 2], [2, 3], [0, 4]], "holds 0, 1, 2, but"),
        ([[1, 2], [1, np.nan], [0, 4]], "missing value.*row 1"),
        ([[None, 2], [1, 3], [0, 4]], "missing value.*row 0"),
        ([[1, 2], [1, np.inf], [0, 4]], "infinity"),
        (pd.DataFrame({"e": ["dead", "alive", "dead"], "t": [1, 2, 3]}), "'dead'"),
        (pd.DataFrame({"e": True, "t": pd.to_timedelta([1, 2, 3], "D")}), "such as days"),
        (np.ones(3, [("e", bool), ("t", "m8[ns]")]), "such as days"),
    ],
)
def test_bad_targets(y, message):
    with pytest.raises(ValueError, match=message):
        RandomSurvivalForest(2).fit(np.eye(3), y)


def test_events_of_no_weight_are_no_events():
    with pytest.raises(ValueError, match="no events"):
        RandomSurvivalForest(2).fit(np.eye(3), [[1, 2], [0, 3], [0, 4]], [0, 1, 1])


class TakesPlainTimes(RandomSurvivalForest):
    """scikit-learn's checks make up a plain y. Here it is the time of an event."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, self.as_outcome(y), sample_weight)

    def score(self, X, y):
        return super().score(X, self.as_outcome(y))

    @staticmethod
    def as_outcome(y):
        return y if y is None else np.column_stack([np.ones(len(y := np.asarray(y))), y])


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [TakesPlainTimes(2, bootstrap=False, max_depth=1, min_samples_leaf=1, min_samples_split=2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def named(name, time="days"):
    event, days = np.arange(30) % 3 > 0, np.arange(30.0) + 2
    frame = pd.DataFrame({name: event, time: days})
    return frame, frame[[time, name]], frame.to_records(index=False), pl.from_pandas(frame)


@pytest.mark.parametrize(
    "name", ["censored", "CENS", "CNSR", "isAlive", "is_censored", "Survived", "event_free"]
)
def test_an_event_whose_name_says_the_opposite_is_refused(name):
    X = np.arange(30.0)[:, None]
    model = RandomSurvivalForest(2).fit(X, named("event")[0])
    for y in named(name):
        for call in (model.fit, model.score):
            with pytest.raises(ValueError, match=f"'{name}' is named as if"):
                call(X, y)


@pytest.mark.parametrize("name", ["uncensored", "not_censored", "licensed", "survival_event"])
def test_other_names_and_those_of_the_time_are_free(name):
    X = np.arange(30.0)[:, None]
    model = RandomSurvivalForest(2, random_state=0)
    expected = model.fit(X, named("event")[0].to_numpy(float)).predict(X)
    for y in named(name, time="days_alive"):
        assert_array_equal(model.fit(X, y).predict(X), expected)


@pytest.mark.parametrize("order", [1, -1])
def test_codes_of_competing_events_are_not_to_be_censored(order):
    y = np.column_stack([np.arange(30) % 3, np.arange(30) % 8][::order])
    with pytest.raises(ValueError, match=r"holds 0, 1, 2, .*status > 0.*would overstate"):
        RandomSurvivalForest(2).fit(y, y)
    with pytest.raises(ValueError, match="neither column is an event"):
        RandomSurvivalForest(2).fit(y, y + 0.5)
