"""`tree_.to_frame()`, checked by sending the user's own rows through the table."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bagwood as bw

PARTS = {
    "month": lambda date: date.month,
    "weekday": lambda date: date.weekday(),
    "day of month": lambda date: date.day,
    "day of year": lambda date: date.day_of_year,
    "time of day": lambda date: date - date.normalize(),
}


def table(n, seed, words):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.integers(30, size=n) / 10,
            "word": random.choice(list(words), n),
            "when": pd.to_datetime(random.integers(20_000, size=n) + 450_000, unit="h"),
            "wait": pd.to_timedelta(random.integers(-99, 99, size=n), unit="h"),
        }
    )
    frame = frame.mask(random.random(frame.shape) < 0.15)
    return frame.assign(big=random.integers(99, size=n) + 2**60)


def goes_left(node, row, known):
    x = row[node["column"]]
    if pd.isna(x):
        return node["missing_left"]
    if isinstance(node["levels"], list):
        return x in node["levels"] if x in known else node["unseen_left"]
    if not pd.isna(node["part"]):
        x = PARTS[node["part"]](x)
    names = ("threshold", "date", "duration", "integer")
    (cut,) = (node[name] for name in names if not pd.isna(node[name]))
    return cut > 0 if cut in (np.inf, -np.inf) else x < cut


@pytest.mark.parametrize("library", ["polars", "pandas"])
@pytest.mark.parametrize("name", ["RandomForestRegressor", "ExtraTreesRegressor"])
def test_the_table_leads_each_row_to_its_leaf(name, library):
    forest = getattr(bw, name)(2, date_features="calendar", random_state=0)
    forest.fit(table(200, 0, "abcdef"), np.random.default_rng(1).normal(size=200))
    rows = table(150, 2, "abcdefg")
    for tree in forest:
        frame = tree.tree_.to_frame(library)
        nodes = frame.to_dicts() if library == "polars" else frame.to_dict("records")
        reached = []
        for row in rows.to_dict("records"):
            node = nodes[0]
            while node["left"] >= 0:
                node = nodes[node["left" if goes_left(node, row, "abcdef") else "right"]]
            reached.append(node)
        assert_array_equal([node["node"] for node in reached], tree.apply(rows))
        assert_array_equal([node["value"] for node in reached], tree.predict(rows))


def test_a_tree_on_numbers_has_no_columns_for_other_splits():
    tree = bw.DecisionTreeClassifier().fit([[0], [1], [1]], [["a", "y"], ["b", "x"], ["b", "x"]])
    frame = tree.tree_.to_frame()
    assert frame.drop("impurity").row(0, named=True) == {
        **{"node": 0, "depth": 0, "left": 1, "right": 2, "column": "x0", "threshold": 0.5},
        **{"missing_left": False, "rows": 3, "weight": 3},
        **{"value 0 a": 1 / 3, "value 0 b": 2 / 3, "value 1 x": 2 / 3, "value 1 y": 1 / 3},
    }


def test_levels_of_several_types_become_text():
    frame = pd.DataFrame({"code": pd.Categorical([1, 1, 2, 2]), "word": list("abab")})
    tree = bw.DecisionTreeRegressor().fit(frame, [0, 1, 5, 6])
    assert tree.tree_.to_frame()["levels"].drop_nulls().to_list() == [["1"], ["a"], ["a"]]
    assert tree.fit(frame[["code"]], [0, 1, 5, 6]).tree_.to_frame()["levels"][0].to_list() == [1]


def test_the_trees_of_every_kind_of_ensemble_have_a_table():
    X, y = table(80, 0, "abc"), np.arange(1, 81)
    for model in (
        bw.IsolationForest(n_estimators=1, contamination=0.1).fit(X),
        bw.RandomTreesEmbedding(1).fit(X),
        bw.RandomSurvivalForest(1).fit(X, pd.DataFrame({"event": y % 3 > 0, "time": y})),
        bw.AdaBoostClassifier(n_estimators=1).fit(X, y > 20),
        bw.BaggingClassifier(n_estimators=1, max_features=2).fit(X, y % 40),
        bw.RandomForestRegressor(1, leaf_estimate="oob").fit(X, y),
        bw.RandomForestRegressor(1).fit(X, y * 0),
    ):
        tree = model[0].tree_
        assert_array_equal(tree.to_frame()["rows"], tree.n_node_samples)
