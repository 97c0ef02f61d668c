"""What the pictures show. Warnings are errors here, as matplotlib warns of a missing glyph."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib import font_manager, pyplot
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.stats import binom
from sklearn.datasets import make_classification

import bagwood
from bagwood import plot

# A ResourceWarning comes whenever the garbage of any earlier test is collected.
pytestmark = pytest.mark.filterwarnings(
    "error", "ignore:.*no out-of-bag prediction", "default::ResourceWarning"
)


@pytest.fixture(autouse=True)
def no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def judged(X, y, kind=bagwood.RandomForestClassifier, members=25):
    return bagwood.OutOfBag(kind(members, random_state=0).fit(X, y), X, y)


@pytest.fixture(scope="module")
def data():
    return make_classification(200, 6, random_state=0)


@pytest.fixture(scope="module")
def oob(data):
    return judged(*data)


def own_axes(size=(6, 4)):
    return FigureCanvasAgg(Figure(size, layout="constrained")).figure.subplots()


def drawn(ax):
    ax.figure.canvas.draw()
    return ax


def row_names(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def apart(artists):
    boxes = [artist.get_window_extent() for artist in artists]
    return not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_curve_takes_an_analysis_or_its_result(oob):
    ax = plot.curve(oob, "roc_auc", label="first")
    assert ax.get_ylabel() == "Out-of-bag ROC AUC"
    assert plot.curve(oob.curve(), label=r"$\second$", ax=ax) is ax
    first, second = drawn(ax).lines
    np.testing.assert_array_equal(first.get_xydata().T, [range(1, 26), oob.curve("roc_auc")])
    np.testing.assert_array_equal(second.get_ydata(), oob.curve())
    assert first.get_color() != second.get_color()


def test_importance_sorts_names_and_bars_alike(oob):
    result = oob.importance()
    order = np.argsort(-result.mean)[:4]
    ax = plot.importance(result, top=4)
    assert row_names(ax) == [result.names[j] for j in order]
    assert [bar.get_width() for bar in ax.patches] == pytest.approx(result.mean[order])
    reach = [np.ptp(segment[:, 0]) for segment in ax.collections[0].get_segments()]
    assert reach == pytest.approx(4 * result.std_error[order])
    assert ax.yaxis_inverted()
    assert ax.get_ylabel() == "Top 4 of 6 columns"


@pytest.mark.parametrize(("top", "count"), [(20, 20), (None, 200)])
def test_two_hundred_columns_stay_readable(top, count):
    result = judged(*make_classification(60, 200, random_state=0), members=10)
    labels = drawn(plot.importance(result, top=top)).get_yticklabels()
    assert len(labels) == count
    assert apart(labels)


def test_diversity_sets_the_real_curve_beside_the_ideal(oob):
    result = oob.diversity()
    ax = drawn(plot.diversity(oob))
    real, member, independent, hoeffding = ax.lines
    assert real.get_ydata() == pytest.approx(1 - oob.curve())
    assert member.get_ydata()[0] == result.member_error
    sizes, error = independent.get_xdata(), result.member_error
    assert list(sizes) == list(range(1, 26, 2))
    assert independent.get_ydata() == pytest.approx(binom.cdf(sizes // 2, sizes, 1 - error))
    assert hoeffding.get_ydata() == pytest.approx(np.exp(-sizes * (2 * error - 1) ** 2 / 2))
    assert "no guarantee" in ax.get_title()
    assert f"Strength {result.strength:.2f}, correlation {result.correlation:.2f}" in ax.get_title()


@pytest.mark.parametrize("kind", [bagwood.RandomForestClassifier, bagwood.RandomForestRegressor])
def test_there_is_no_ideal_beyond_two_classes(data, kind):
    X, y = data
    ax = drawn(plot.diversity(judged(X, y + (X[:, 0] > 0), kind).diversity()))
    assert len(ax.lines) == 2
    assert ("squared" in ax.get_ylabel()) == (kind is bagwood.RandomForestRegressor)


@pytest.mark.parametrize("draw", [plot.curve, plot.importance, plot.diversity])
def test_one_faultless_member_can_be_drawn_without_pyplot(draw):
    y, ax = np.arange(40) % 2, own_axes()
    assert drawn(draw(judged(y[:, None], y, members=1), ax=ax)) is ax
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    assert not pyplot.get_fignums()


def test_comparison_shows_every_fold(data):
    models = {
        r"$\tree$": bagwood.DecisionTreeClassifier(),
        "forest": bagwood.RandomForestClassifier(5),
    }
    results = bagwood.compare(*data, models=models, cv=3)
    ax = drawn(plot.comparison(results))
    assert row_names(ax) == [r"$\tree$", "forest (5)"]
    shown = [list(line.get_xdata()) for line in ax.lines]
    assert shown == [xs for result in results for xs in (list(result.scores), [result.mean])]


@pytest.mark.parametrize("size", [None, (6, 4), (14, 5)])
def test_a_trees_text_keeps_to_its_boxes(data, size):
    X, y = data
    frame = pd.DataFrame(X, columns=[f"{'Wide name ' * j}{j}" for j in range(6)])
    tree = bagwood.DecisionTreeClassifier(random_state=0).fit(frame, y)
    ax = drawn(plot.tree(tree, ax=own_axes(size) if size else None))
    assert len(ax.patches) == (tree.tree_.compute_node_depths() <= 4).sum()
    assert apart(ax.patches)
    for box, text in zip(ax.patches, ax.texts, strict=True):
        assert all(box.get_window_extent().contains(*p) for p in text.get_window_extent().corners())


@pytest.mark.parametrize("name", [r"$\nonsense_^$", "城市"])
def test_names_are_drawn_as_written(name):
    if name == "城市" and not any("CJK" in x.name for x in font_manager.fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    frame = pd.DataFrame({name: [name, "b"] * 20})
    tree = bagwood.DecisionTreeClassifier().fit(frame, frame[name])
    captions = [text.get_text() for text in drawn(plot.tree(tree)).texts]
    assert f"{name} is {name!r}\n→ {name} (100%)\n20 rows" in captions
    assert row_names(drawn(plot.importance(judged(frame, frame[name])))) == [name]


def test_a_tree_of_one_leaf():
    tree = bagwood.DecisionTreeRegressor().fit([[0], [0]], [1, 2])
    assert [x.get_text() for x in drawn(plot.tree(tree)).texts] == ["All rows\n→ 1.5\n2 rows"]


def test_bad_arguments_are_named_and_leave_no_figure(oob):
    forest = bagwood.RandomForestClassifier()
    for draw in (plot.curve, plot.importance, plot.diversity, plot.comparison, plot.tree):
        with pytest.raises(TypeError, match="RandomForestClassifier"):
            draw(forest)
    with pytest.raises(TypeError, match="ax must be"):
        plot.curve(oob, ax=Figure())
    with pytest.raises(ValueError, match="top must be"):
        plot.importance(oob, top=0)
    with pytest.raises(ValueError, match="measured by accuracy"):
        plot.importance(oob.importance(), "roc_auc")
    large = bagwood.DecisionTreeRegressor().fit(np.arange(257)[:, None], range(257))
    with pytest.raises(ValueError, match="Lower max_depth"):
        plot.tree(large, max_depth=None)
    assert not pyplot.get_fignums()


@pytest.fixture(scope="module")
def sales():
    X = pd.DataFrame(
        {
            "day": pd.date_range("2023-01-01", periods=40, freq="15D"),
            "$shop$": ["north", "$south$"] * 20,
            "wait": pd.to_timedelta(np.arange(40), "h"),
            "serial": 2**60 + np.arange(40),
        }
    )
    y = np.array(["_low", "$mid", "top"])[np.arange(40) % 3]
    return bagwood.RandomForestClassifier(3, random_state=0).fit(X, y), X


def tick_texts(axis):
    axis.figure.canvas.draw()
    return [label.get_text() for label in axis.get_ticklabels()]


def test_dependence_is_drawn_in_the_columns_own_terms(sales):
    result = bagwood.partial_dependence(*sales, "day")
    ax = plot.partial_dependence(result)
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], result.average)
    assert [text.get_text() for text in ax.get_legend().get_texts()] == result.output_names
    assert "2024" in tick_texts(ax.xaxis)
    assert tick_texts(plot.partial_dependence(*sales, "$shop$").yaxis) == ["$south$", "north"]
    assert str(2**60) in tick_texts(plot.partial_dependence(*sales, "serial").xaxis)
    grid = np.array([9, "NaT", 1], "m8[h]")
    ax = plot.partial_dependence(*sales, "wait", grid, output="top")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("wait (hours)", "Mean probability of top")
    np.testing.assert_array_equal(ax.lines[0].get_xdata(), [1, 9])


def test_a_pair_is_a_map_of_one_class(sales):
    result = bagwood.partial_dependence(*sales, ("day", "$shop$"))
    ax = plot.partial_dependence(result, output="top")
    np.testing.assert_array_equal(ax.collections[0].get_array(), result.average[2].T)
    assert "2024" in tick_texts(ax.xaxis) and tick_texts(ax.yaxis) == ["$south$", "north"]
    for output, message in ((None, "Choose one"), ("high", "output must be one of")):
        with pytest.raises(ValueError, match=message):
            plot.partial_dependence(result, output=output)
    with pytest.raises(TypeError, match="with X and features"):
        plot.partial_dependence(sales[0])
