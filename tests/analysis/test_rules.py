"""export_text, checked by reading its rules as a person would."""

import ast
import re

import numpy as np
import pandas as pd
import pytest
import sklearn.tree
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError

import bagwood
from bagwood import DecisionTreeClassifier, DecisionTreeRegressor, export_text
from bagwood.estimators.base import fitted_of


def holds(test, x):
    if pd.isna(x):
        return test.endswith("missing")
    operator, operand = test.removesuffix(" or missing").split(" ", 1)
    if operand in ("present", "missing"):
        return operand == "present"
    value = ast.literal_eval(operand)
    if operator in ("is", "in"):
        return x in ({value} if operator == "is" else value)
    return (x < value) == (operator == "<")


def read(text, row):
    """The answers of all lines whose rule, and all rules above it, hold for the row."""
    answers, path = [], []
    for line in text.splitlines():
        indent, name, test, answer = re.fullmatch(
            r"((?:\|   )*)(\w+) (.*?)(?:: (\S+) \[.*)?", line
        ).groups()
        path[len(indent) // 4 :] = [holds(test, row[name])]
        if answer and all(path):
            answers.append(float(answer))
    return answers


@pytest.mark.parametrize("seed", range(3))
def test_exactly_one_rule_holds_for_any_row_and_it_gives_the_prediction(seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=160),
            "count": random.integers(3, size=160),
            "colour": random.choice([f"c{k}" for k in range(25)], 160),
        }
    ).mask(random.random((160, 3)) < 0.15)
    forest = bagwood.RandomForestRegressor(1, random_state=seed)
    frame.iloc[100:, 2] = random.choice(frame["colour"][:100], 60)
    tree = forest.fit(frame[:100], random.normal(size=100)).estimators_[0]
    text = export_text(tree, max_depth=None, digits=17, show_missing=True)
    answers = [read(text, row) for row in frame.to_dict("records")]
    assert answers == [[value] for value in tree.predict(frame)]


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_the_default_rules_hold_for_rows_on_and_beside_the_thresholds(splitter):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "tenths": random.integers(30, size=200) / 10,
            "close": 1000 + random.normal(size=200) * 1e-4,
            "word": random.choice([f"w{k}" for k in range(60)], 200),
        }
    )
    tree = DecisionTreeRegressor(splitter=splitter, max_depth=5, random_state=0)
    tree.fit(frame, random.normal(size=200))
    nodes = tree.tree_.to_frame("pandas").dropna(subset="threshold")
    edges = [
        frame[:15].assign(**{name: value})
        for name, cut in zip(nodes["column"], nodes["threshold"], strict=True)
        for value in (cut, np.nextafter(cut, 0), round(cut, 2))
    ]
    rows, text = pd.concat([frame, *edges]), export_text(tree)
    answers = [read(text, row) for row in rows.to_dict("records")]
    np.testing.assert_allclose(answers, tree.predict(rows)[:, None], rtol=1e-5)


def test_a_rounded_threshold_says_so():
    tree = DecisionTreeRegressor().fit([[0], [1 / 3], [1], [2]], [0, 0, 5, 6])
    assert re.findall("< [^:\n]*", export_text(tree, digits=3)) == ["< about 0.667", "< 1.5"]


@pytest.mark.parametrize("gaps", [1, 3])
def test_present_is_said_only_if_a_new_level_goes_that_way_too(gaps):
    frame = pd.DataFrame({"x": ["a", "b"] + [None] * gaps})
    tree = DecisionTreeRegressor().fit(frame, frame.x.isna().astype(float))
    assert read(export_text(tree), {"x": "new"}) in ([], tree.predict([{"x": "new"}]).tolist())


def test_a_date_on_another_clock_than_the_calendars_says_so():
    days = pd.to_datetime(["2017-03-01 01:00", "2023-03-01 01:00"]).tz_localize("Europe/Oslo")
    tree = DecisionTreeRegressor(date_features="calendar").fit(pd.DataFrame({"x": days}), [0, 1])
    assert export_text(tree).startswith("x < 2020-02-29 12:00 UTC: 0")


def test_the_layout():
    X, y = load_iris(return_X_y=True)
    tree = DecisionTreeClassifier().fit(X[:, 3:], y)
    names = {"feature_names": ["petal width"], "class_names": load_iris().target_names}
    assert export_text(tree, max_depth=2, **names) == (
        "petal width < 0.8: setosa (100%) [50 rows]\n"
        "petal width >= 0.8\n"
        "|   petal width < 1.75: versicolor (91%) [54 rows, 4 more splits]\n"
        "|   petal width >= 1.75: virginica (98%) [46 rows, 1 more split]\n"
    )
    assert export_text(tree, max_depth=0) == "always: 0 (33%) [150 rows, 7 more splits]\n"


@pytest.mark.parametrize(
    ("values", "rule"),
    [
        (pd.to_datetime(["2024-01-01", "2024-01-03"]), "x < 2024-01-02"),
        (pd.to_datetime(["1969-01-01", "1969-01-02"]), "x < 1969-01-01 12:00"),
        (pd.to_timedelta(["-3h", "0h"]), "x < -1:30:00"),
        ([2**60, 2**60 + 1], "x < 1152921504606846976.5"),
        ([1_700_000_000, 1_700_000_001], "x < 1700000000.5"),
        ([1e-30, 3e-30], "x < 2e-30"),
        ([1, np.nan], "x is present"),
        (["北京", None], "x is '北京'"),
        (pd.to_timedelta(["-52h", "0h"]), "x < -(1 day, 2:00:00)"),
        (np.array([100, 300], "m8[ns]"), "x < 0:00:00.000000200"),
        (np.array([100, 400], "M8[ns]"), "x < 1970-01-01 00:00:00.000000250"),
        ([0.1, 0.2], "x < 0.15000000000000002"),
        (["a\nb", "c"], r"x is 'a\nb'"),
    ],
)
def test_values_are_written_as_the_user_knows_them(values, rule):
    tree = DecisionTreeRegressor().fit(pd.DataFrame({"x": values}), [0, 1])
    assert export_text(tree).splitlines()[0] == f"{rule}: 0 [1 row]"


def test_close_thresholds_get_the_digits_that_tell_them_apart():
    tree = DecisionTreeRegressor().fit(1 + np.arange(4)[:, None] * 2e-9, range(4))
    assert set(re.findall(r"< (?:about )?([\d.]+)", export_text(tree, digits=6))) == {
        "1.000000001",
        "1.000000003",
        "1.000000005",
    }


@pytest.mark.parametrize("imported", [False, True])
def test_missing_values_are_marked_where_they_leave_the_heavier_branch(imported):
    def text(X):
        kind = sklearn.tree.DecisionTreeRegressor if imported else DecisionTreeRegressor
        tree = kind().fit(X, [0, 0, 1, 1, 1])
        return export_text(bagwood.from_sklearn(tree) if imported else tree)

    X = np.array([[0], [np.nan], [1], [1], [1]])
    cut = "0.5000000298023225" if imported else "0.5"  # where float32 rounds to more than 0.5
    assert text(X) == f"x0 < {cut} or missing: 0 [2 rows]\nx0 >= {cut}: 1 [3 rows]\n"
    assert "missing" not in text(np.nan_to_num(X))


def test_long_lists_of_levels_are_counted():
    tree = DecisionTreeRegressor().fit(pd.DataFrame({"a\nb": list("pqrstu")}), [0] * 5 + [1])
    assert export_text(tree, max_levels=2).startswith(r"a\nb in {'p', 'q' and 3 more}: 0")


def test_several_outputs():
    tree = DecisionTreeClassifier().fit([[0], [1]], [["a", "y"], ["b", "x"]])
    assert export_text(tree).startswith("x0 < 0.5: a (100%), y (100%) [1 row]")


def test_a_bagged_tree_names_the_columns_that_it_was_given():
    frame = pd.DataFrame({name: np.arange(20) for name in "abcde"})
    model = bagwood.BaggingRegressor(max_features=1, random_state=0).fit(frame, range(20))
    names = [export_text(tree)[0] for tree in model.estimators_]
    assert names == [frame.columns[columns[0]] for columns in model.estimators_features_]


def test_a_tree_deeper_than_the_recursion_limit():
    tree = DecisionTreeRegressor().fit(np.arange(1500)[:, None], np.arange(1500) % 2)
    assert tree.get_depth() > 1000
    assert export_text(tree, max_depth=None).count("\n") == 2 * 1499


def test_bad_arguments_are_named():
    tree = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    bad = {
        "max_depth": -1,
        "digits": 0,
        "max_levels": 0,
        "feature_names": "a",
        "class_names": [],
    }
    for name, value in bad.items():
        with pytest.raises(ValueError, match=name):
            export_text(tree, **{name: value})
    with pytest.raises(TypeError, match=r"estimators_\[0\]"):
        export_text(bagwood.RandomForestClassifier())
    with pytest.raises(TypeError, match="from_sklearn"):
        export_text(sklearn.tree.DecisionTreeClassifier())
    with pytest.raises(NotFittedError):
        export_text(DecisionTreeClassifier())


@pytest.mark.parametrize("sign", [1, -1])
def test_a_split_on_being_missing_names_its_sides(sign):
    """A constraint decides which side the missing values take."""
    X, y = np.array([[0], [1], [np.nan]]), [1, 1, 0]
    text = export_text(DecisionTreeRegressor(monotonic_cst=[sign]).fit(X, y))
    assert sorted(text.splitlines()) == ["x0 is missing: 0 [1 row]", "x0 is present: 1 [2 rows]"]


@pytest.mark.parametrize("dtype", ["M8[s]", "m8[s]"])
def test_a_threshold_past_the_range_of_dates_is_written_as_a_number(dtype):
    tree = DecisionTreeRegressor().fit(np.array([[0], [1]], dtype), [0, 1])
    fitted_of(tree).members.nodes["threshold"][0] = 1e300  # as a file may have it
    assert export_text(tree).startswith("x0 < 1e+300 µs: 0")
