"""--time, --group, --weight, --test, `evaluate` and the warnings. The library is the oracle."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from report_page import Page
from sklearn.metrics import r2_score, roc_auc_score

import bagwood
from bagwood.assessment.dates import order_of
from bagwood.assessment.folds import forward_folds, latest_fifth, random_folds
from bagwood.tables.options import Roles

_random = np.random.default_rng(1)
N = 500
DAY = np.datetime64("2023-01-02") + np.arange(N)
X1, X2, NOISE = _random.normal(size=(3, N)).round(3)
PERSON = _random.integers(0, 60, N)
STEADY = pl.DataFrame({"day": DAY, "x1": X1, "x2": X2, "y": X1 + X2 + 0.5 * NOISE})
DRIFTING = STEADY.with_columns(pl.col("y") + np.arange(N) ** 2 / 10_000)
CLASSES = STEADY.with_columns(y=pl.Series(np.where(STEADY["y"] > 0.8, "yes", "no")))
# Nothing but the person decides the target, and the height gives the person away.
PEOPLE = pl.DataFrame(
    {
        "patient": PERSON,
        "height": _random.normal(size=60)[PERSON],
        "x1": X1,
        "y": _random.normal(size=60)[PERSON] + 0.3 * NOISE,
    }
)
FEATURES = ["day", "x1", "x2"]


@pytest.fixture
def train(command_line):
    def train(table, flags=""):
        table.write_csv("t.csv")
        trees = "" if "auto" in flags else "--trees 30"
        said = command_line(f"train t.csv -o m.bagwood {trees} --json {flags}")
        facts = json.loads(said.out)
        assert all(f"Warning: {warning}" in said.err for warning in facts["warnings"])
        return facts

    return train


def forest(**settings):
    return bagwood.RandomForestRegressor(30, random_state=0, **settings)


@pytest.mark.parametrize("flags", ["", "--time day"])
def test_the_future_score_is_that_of_a_model_of_the_earlier_rows(train, flags):
    facts = train(DRIFTING, flags)
    model = forest(date_features="calendar" if flags else "ordered")
    X, y = DRIFTING[FEATURES], DRIFTING["y"]
    expected = model.fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert facts["future_score"] == pytest.approx(expected)
    assert facts["future_baseline_score"] == pytest.approx(
        r2_score(y[400:], [y[:400].mean()] * 100)
    )
    warning = facts["warnings"][0]
    assert f"{expected:.3f}, far below" in warning
    np.testing.assert_array_equal(bagwood.load("m.bagwood").predict(X), model.fit(X, y).predict(X))


def test_a_large_table_is_judged_by_fewer_trees_and_saved_with_all(train, monkeypatch):
    for module in ("validation", "future"):
        monkeypatch.setattr(f"bagwood.assessment.{module}.LARGE_ROWS", 100)
    facts, X, y = train(STEADY, "--report r.html"), STEADY[FEATURES], STEADY["y"]
    assert facts["n_estimators"] == len(bagwood.load("m.bagwood")) == 30
    whole = bagwood.OutOfBag(bagwood.load("m.bagwood"), X, y).diversity().ensemble_error
    assert f"{whole**0.5:.4g}the same for all together" in Page("r.html").text
    fewer = forest().set_params(n_estimators=16)
    assert (
        facts["importance"][0]["mean"]
        == bagwood.OutOfBag(fewer.fit(X, y), X, y).importance().mean.max()
    )
    expected = fewer.set_params(n_estimators=25).fit(X[:400], y[:400]).score(X[400:], y[400:])
    assert facts["future_score"] == pytest.approx(expected)


def test_no_warning_and_no_future_without_cause(train):
    facts = train(STEADY)
    assert facts["future_score"] > 0.6
    assert (facts["warnings"], facts["test_score"]) == ([], None)
    assert train(STEADY.sample(fraction=1, shuffle=True, seed=0))["warnings"] == []
    assert train(STEADY[:40])["future_score"] is None


def test_a_trial_on_the_earlier_rows_never_fails_a_fit_that_works(train):
    late = np.arange(N) >= 450
    table = CLASSES.with_columns(shop=pl.Series(np.where(late, "new", "old")))
    assert train(table, "-t y --set handle_unknown=error")["future_score"] > 0.7
    assert train(table, "-t y --set handle_unknown=error --model adaboost")["future_score"] > 0.7
    weights = "--set class_weight={'new':2,'no':1}"
    table = CLASSES.with_columns(y=pl.Series(np.where(late, "new", CLASSES["y"])))
    assert train(table, weights)["future_score"] is None


def test_evaluate_finds_the_target_among_nameless_columns(command_line):
    X, y = STEADY["x1", "x2"].to_numpy(), STEADY["y"]
    model = forest().fit(X[:100], y[:100])
    model.save("m.bagwood")
    STEADY["x1", "y", "x2"].write_csv("t.csv", include_header=False)
    said = command_line("evaluate m.bagwood t.csv --target 2 --json")
    assert json.loads(said.out)["score"] == pytest.approx(model.score(X, y))


def test_which_dates_order_the_rows():
    def orders(days):
        return order_of(pl.Series(days.astype("M8[us]"))) >= 0.9

    jittered = DAY + _random.integers(-20, 20, N)
    assert all(map(orders, (DAY, DAY[::-1], np.tile(DAY[:6], 80), np.repeat(DAY, 3), jittered)))
    assert not orders(_random.permutation(DAY))


def test_folds_keep_times_and_groups_whole(read):
    early, late = latest_fifth(pl.Series([3, 1, None, 4, 4, 2, 2, 1, 3, 3]))
    assert (early.tolist(), late.tolist()) == ([0, 1, 5, 6, 7, 8, 9], [3, 4])
    table = PEOPLE.with_columns(week=np.arange(N)[::-1] // 7).write_csv()
    data = read(table, Roles(target="y", time="week", group="patient"))
    forward, weeks = forward_folds(data, 4), data.time.to_numpy()
    assert len(forward) == 4
    assert all(weeks[early].max() < weeks[late].min() for early, late in forward)
    for fitting, held_out in forward + random_folds(data, 3, 2, 10):
        assert not set(PERSON[fitting]) & set(PERSON[held_out])


@pytest.mark.parametrize("model", ["random-forest", "bagging", "adaboost"])
def test_time_gives_dates_their_calendar(train, model):
    weekly = STEADY.with_columns(y=5 * (pl.col("day").dt.weekday() > 5) + 0.3 * NOISE)
    shuffled = weekly.sample(fraction=1, shuffle=True, seed=0)
    assert train(shuffled, f"--time day --model {model}")["future_score"] > 0.9


@pytest.mark.parametrize("model", ["random-forest", "auto"])
def test_intervals_are_calibrated_on_later_rows(train, command_line, model):
    rising = STEADY.with_columns(pl.col("y") + np.arange(N) / 15)
    rising[420:].write_csv("next.csv")

    def coverage(flags):
        train(rising[:420], f"{flags} --model {model}")
        return json.loads(command_line("evaluate m.bagwood next.csv --json").out)[
            "interval_coverage"
        ]

    plain, timed = coverage(""), coverage("--time day")
    assert min(plain, timed) > 0.8
    lower, upper = bagwood.load("m.bagwood").predict_interval(rising[420:][FEATURES]).T
    assert timed == pytest.approx(
        rising["y"][420:].is_between(pl.Series(lower), pl.Series(upper)).mean()
    )


def test_the_error_that_time_adds_widens_all_intervals_alike(train):
    """The noise is in some rows only, and the later rows are all off by 20."""
    is_noisy = np.arange(N) % 2
    y = 2 * is_noisy * NOISE + 20 * (np.arange(N) >= 0.8 * N)
    table = STEADY.select("day").with_columns(noisy=is_noisy, y=y)
    train(table, "")
    model = bagwood.load("m.bagwood")
    lower, upper = model.predict_interval(table[:100].drop("y")).T
    assert np.median(upper - lower) == pytest.approx(2 * 20, rel=0.25) and max(upper - lower) < 60
    assert not model.oob_score and not hasattr(model, "oob_prediction_")


@pytest.mark.parametrize("model", ["random-forest", "auto"])
def test_intervals_from_later_rows_keep_their_bounds(train, model):
    prices = STEADY.with_columns((pl.col("y") + np.arange(N) / 200).exp())
    train(prices, f"--time day --model {model}")
    lower, upper = bagwood.load("m.bagwood").predict_interval(prices[FEATURES], 0.99).T
    assert lower.min() == 0 and (upper > lower).all()


@pytest.mark.parametrize(
    "flags",
    [
        "--model adaboost --set estimator__max_depth=12",
        "--model extra-trees --set bootstrap=false",
        "--set bootstrap=false --time n",
    ],
)
@pytest.mark.parametrize("table", [STEADY, CLASSES], ids=["values", "classes"])
def test_copied_rows_flatter_no_score(train, table, flags):
    table = table.drop("day")
    tables = (x.with_row_index("n") for x in (table, pl.concat([table, table])))
    once, twice = (train(x, flags) for x in tables)
    assert twice["cv_score"] == pytest.approx(once["cv_score"], abs=0.03)
    assert twice["future_score"] == pytest.approx(once["future_score"], abs=0.05)


@pytest.mark.parametrize("flags", ["--repeats 1", "--time n", "--group shop --repeats 1"])
def test_copied_rows_do_not_flatter_compare(command_line, flags):
    table = STEADY.drop("day")
    pasted = pl.concat([table, table]).with_row_index("n")
    shops = {"shop": pl.col("n") // 50} if "shop" in flags else {}
    pasted.with_columns(**shops).write_csv("t.csv")
    said = command_line(f"compare t.csv -t y --model adaboost --folds 3 --json {flags}")
    # The noise leaves an R² of 0.89 at best, and one tree falls well short of that.
    assert 0.6 < json.loads(said.out)["results"][0]["mean"] < 0.8


def test_copied_rows_make_no_column_look_like_a_leak(train):
    table = STEADY[:60].drop("day")
    assert train(pl.concat([table] * 5))["warnings"] == []
    leaky = table.select(pl.col("y").round(1).alias("hint"), pl.all())
    assert "'hint' all but gives" in train(pl.concat([leaky] * 5))["warnings"][0]


def test_folds_of_equal_values_do_not_flatter(train):
    claims = STEADY[:100].drop("day").with_columns(y=pl.Series([0.0] * 98 + [2.5, 7.5]))
    assert train(claims, "--model adaboost")["cv_score"] < 0


def test_copied_rows_do_not_narrow_the_standard_error(train, no_charts):
    def margin(table):
        train(table, "--report r.html")
        return float(Page(Path("r.html")).text.split("give or take")[1].split()[0])

    assert margin(pl.concat([CLASSES] * 4)) == pytest.approx(margin(CLASSES), rel=0.15)


def test_groups_are_found_and_held_out(train, command_line):
    for flags in ("", "--drop patient"):
        flattered = train(PEOPLE, flags)
        assert flattered["oob_score"] > 0.7
        assert "--group patient" in flattered["warnings"][0]
    facts = train(PEOPLE, "--group patient")
    model = forest(oob_score=True).fit(PEOPLE["height", "x1"], PEOPLE["y"], groups=PERSON)
    assert facts["oob_score"] == pytest.approx(model.oob_score_)
    assert (facts["left_out"], facts["warnings"]) == ({"patient": "--group"}, [])
    assert train(PEOPLE, "--group patient --model adaboost")["cv_score"] < 0.2
    said = command_line(
        "compare t.csv --group patient --model adaboost --folds 3 --repeats 1 --json"
    )
    assert max(result["mean"] for result in json.loads(said.out)["results"]) < 0.2
    assert not train(STEADY.with_columns(patient=PERSON), "--target y")["warnings"]


def test_compare_by_time_scores_forward_folds(command_line):
    DRIFTING[:498].write_csv("t.csv")
    said = command_line("compare t.csv --time day --model adaboost --folds 2 --json")
    X, y = DRIFTING[FEATURES], DRIFTING["y"]
    tree = bagwood.DecisionTreeRegressor(random_state=0, date_features="calendar")
    expected = [tree.fit(X[:n], y[:n]).score(X[n : n + 166], y[n : n + 166]) for n in (166, 332)]
    assert json.loads(said.out)["results"][0]["scores"] == pytest.approx(expected)


def test_compare_gives_the_groups_to_autoforest(command_line, read):
    PEOPLE[:200].write_csv("t.csv")
    said = command_line("compare t.csv --group patient --model auto --folds 2 --repeats 1 --json")
    data, expected = read(Path("t.csv"), Roles(group="patient")), []
    for fitting, tested in random_folds(data, 2, 1, 10):
        model = bagwood.AutoForestRegressor(random_state=0)
        model.fit(data.X[fitting], data.y[fitting], groups=data.groups[fitting])
        expected.append(model.score(data.X[tested], data.y[tested]))
    assert json.loads(said.out)["results"][1]["scores"] == pytest.approx(expected)


def test_a_test_file_that_scores_far_lower_gets_a_warning(train):
    STEADY[::2].with_columns(-pl.col("y")).write_csv("test.csv")
    warning = train(STEADY, "--test test.csv")["warnings"][0]
    assert warning.startswith("--test: R² here is -") and "far below" in warning


def test_a_column_that_gives_the_target_away_is_named(train):
    refund = pl.when(pl.col("y") == "yes").then(pl.col("x1").abs())
    (warning,) = train(CLASSES.with_columns(refund=refund), "--target y")["warnings"]
    assert "'refund' all but gives the target away" in warning
    (warning,) = train(STEADY.with_columns(tax=0.2 * pl.col("y")), "--target y")["warnings"]
    assert "--drop tax" in warning


def test_weights_and_a_test_file(train, command_line):
    table = STEADY.with_columns(w=pl.Series(np.arange(N) % 4))
    first, rest = table[:300], table[300:]
    rest.write_csv("test.csv")
    facts = train(first, "--weight w --test test.csv")
    model = forest(oob_score=True).fit(first[FEATURES], first["y"], first["w"])
    mean = np.average(first["y"], weights=first["w"])
    assert (facts["target"], list(facts["columns"])) == ("y", FEATURES)
    assert (facts["oob_score"], facts["baseline_answer"]) == pytest.approx((model.oob_score_, mean))
    assert facts["test_score"] == pytest.approx(model.score(rest[FEATURES], rest["y"], rest["w"]))
    again = json.loads(command_line("evaluate m.bagwood test.csv --json").out)
    assert (again["rows"], again["metric"], again["score"]) == (200, "r2", facts["test_score"])
    baseline = r2_score(rest["y"], [mean] * 200, sample_weight=rest["w"])
    assert again["baseline_score"] == pytest.approx(baseline)


@pytest.mark.parametrize(
    ("labels", "spelt"),
    [(("no", "yes"), ("NO", "Yes")), ((0, 1), ("0.0", "1")), ((False, True), ("FALSE", "True"))],
)
def test_evaluate_reads_labels_as_the_model_knows_them(command_line, labels, spelt):
    X, codes = STEADY["x1", "x2"], (STEADY["y"] > 0.8).to_numpy().astype(int)
    model = bagwood.RandomForestClassifier(5).fit(X[:300], np.array(labels)[codes[:300]])
    model.save("m.bagwood")
    truth = [*np.array(spelt)[codes[300:-2]], "other", None]
    X[300:].with_columns(truth=pl.Series(truth, dtype=pl.String)).write_csv("t.csv")
    assert "--target" in command_line("evaluate m.bagwood t.csv", status=2).err
    said = command_line("evaluate m.bagwood t.csv --target truth --json")
    right = (model.predict(X[300:-2]) == np.array(labels)[codes[300:-2]]).sum()
    facts = json.loads(said.out)
    assert (facts["rows"], facts["score"]) == (199, pytest.approx(right / 199))
    assert facts["baseline_score"] == pytest.approx((codes[300:-2] == 0).sum() / 199)
    assert "has not seen 'other'" in said.err


def test_the_commands_lead_with_the_ranking_and_save_a_threshold(command_line):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2000, 3))
    y = rng.random(2000) < 1 / (1 + np.exp(3.5 - 1.5 * table[:, 0]))
    labels = np.where(y, "fraud", "ok")
    frame = pl.DataFrame(table, ["a", "b", "c"], orient="row")
    frame.with_columns(y=labels).write_csv("t.csv")
    train = "train t.csv -o m.bagwood --trees 30"
    model = bagwood.RandomForestClassifier(30, oob_score=True, random_state=0)
    model.fit(frame, labels)
    found = bagwood.assess(model, frame, labels)
    facts = json.loads(command_line(f"{train} --json").out)
    assert (facts["metric"], facts["oob_score"]) == ("accuracy", pytest.approx(model.oob_score_))
    assert facts["scores"] == pytest.approx(found.scores)
    assert (
        f"AUC on rows that the trees had not seen\n  {found.score:.3f}"
        in command_line("inspect m.bagwood").out
    )

    facts = json.loads(command_line(f"{train} --json --miss-cost 10 --metric recall").out)
    assert bagwood.load("m.bagwood").threshold_ == found.best_threshold(10)
    caught = model.oob_decision_function_[y == 1, 1] < found.best_threshold(10)
    assert (facts["metric"], facts["oob_score"]) == ("recall", pytest.approx(caught.mean()))
    said = command_line("evaluate m.bagwood t.csv --miss-cost 10")
    assert "a miss of 'fraud' worth 10" in said.out and "was fitted on" in said.err
    frame.with_columns(y=labels).filter(y | (np.arange(2000) < 100)).write_csv("enriched.csv")
    assert "a miss of 'fraud'" in command_line("evaluate m.bagwood enriched.csv --miss-cost 9").out
    assert "--metric cannot be 'r2'" in command_line(f"{train} --metric r2", status=2).err
    assert "--miss-cost must be a number" in command_line(f"{train} --miss-cost 0", status=2).err


@pytest.mark.parametrize("model", ["random-forest", "adaboost"])
def test_importance_is_by_accuracy_unless_a_class_is_rare_and_nobody_asked(train, model):
    flags = f"--model {model} --trees 10 --drop day"
    rare = STEADY.with_columns(pl.col("y") > 2)
    assert train(CLASSES, flags)["importance_metric"] == "accuracy"
    assert train(rare, flags)["importance_metric"] == "d2_brier_score"
    assert train(rare, f"{flags} --metric accuracy")["importance_metric"] == "accuracy"


def test_a_dropped_date_is_checked_too(train):
    facts = train(DRIFTING.sample(fraction=1, shuffle=True, seed=0), "--drop day")
    assert (facts["headline"]["key"], facts["future_column"]) == ("future_score", "day")


def test_a_survival_forest_leads_with_a_worse_future(command_line):
    risks = np.where(np.arange(N) < 400, 2 * X1, -2 * X1)
    table = pl.DataFrame({"day": DAY, "x1": X1, "died": X2 > -1, "weeks": np.exp(NOISE - risks)})
    table.write_csv("t.csv")
    said = command_line("train t.csv -o m.bagwood --model survival --event died --trees 20")
    assert "C on the latest 100 rows by 'day'\n  0.1" in said.out
    assert "far below" in said.err and "--time" not in said.err


def test_the_reports_answer_in_order(train, command_line):
    table = CLASSES.rename({"x1": "收入"})
    table[400:].write_csv("next.csv")
    train(table[:400], "--time day --report r.html")
    command_line("evaluate m.bagwood next.csv --report e.html")
    asked = "How good is it?", "Threshold", "be trusted?", "What drives it?", "In which direction?"
    for name in ("r.html", "e.html"):
        text = " ".join(Page(name).text.split())
        later = "Where does it go wrong?", "By segment", "Over time", "The worst rows", "收入 = "
        places = [text.rindex(words) for words in asked + later]
        assert places == sorted(places)
        assert "收入 The probability of “yes” rises with it" in text
    shares = bagwood.load("m.bagwood").predict_proba(table[400:].drop("y"))[:, 1]
    truth = table["y"][400:].to_numpy() == "yes"
    assert f"{roc_auc_score(truth, shares):.3f}AUC" in text
    chosen = shares >= 0.3
    assert f"0.3{chosen.mean():.1%}{chosen[truth].mean():.1%}{truth[chosen].mean():.1%}" in text


def test_a_worst_row_is_explained_by_the_trees_that_left_it_out(train):
    wrong = STEADY.with_columns(y=pl.when(pl.int_range(N) == 7).then(50).otherwise("y"))
    train(wrong, "--drop day --report r.html")
    model = bagwood.load("m.bagwood")
    trees = [t for t, bag in zip(model, model.estimators_samples_, strict=True) if 7 not in bag]
    effects = np.mean([bagwood.shap_values(t, wrong[7]["x1", "x2"]).values[0] for t in trees], 0)
    text = " ".join(Page("r.html").text.split()).split("Model says")[1]
    assert text.strip().startswith("line 9")
    assert f"x1 = {X1[7]} ({effects[0]:+.3g})" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train t.csv --time kind", "--time: column 'kind' holds text"),
        ("train t.csv --time y -t y", "--target and --time name the same column"),
        ("train t.csv --group one", "--group: column 'one' needs at least two"),
        ("train t.csv --group x2 --use x2", "--group, 'x2', is no feature"),
        ("train t.csv --weight x1", "column 'x1': '-"),
        ("train t.csv --test t.csv", "--test: t.csv is trained on too"),
        ("train t.csv --test bare.csv", "--test: bare.csv lacks 'y', the target"),
        ("compare t.csv --time day --repeats 2", "--repeats does not go with --time"),
        ("compare t.csv --group kind --folds 3", "2 groups are too few"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(command_line, words, message):
    table = STEADY.select(pl.exclude("y"), kind=CLASSES["y"], one=1, y="y")[:60]
    table.write_csv("t.csv")
    table.drop("y").write_csv("bare.csv")
    more = " -o m.bagwood --trees 20" if words.startswith("train") else ""
    assert message in command_line(words + more, status=2).err
    assert not Path("m.bagwood").exists()
