"""A tree in words. `export_text` indents them, and `plot.tree` puts them in boxes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import is_whole
from ..data.to_html import one_line
from ..engine.batches import batches
from ..engine.nodes import NodeTable, parents, sum_subtrees
from ..estimators.base import fitted_of
from ..estimators.ensemble import Ensemble
from ..estimators.tree import DecisionTree
from .formatting import write_number, write_threshold


class Rule(NamedTuple):
    node: int
    depth: int
    column: str  # with `test`, what leads here from the parent; both are empty at the root
    test: str
    ends: bool  # a leaf, or as deep as was asked for


class _Possible(NamedTuple):
    """The values of one column that can reach a node."""

    levels: NDArray[np.intp]
    missing: bool = True


class Rules:
    """The words for one tree. The parameters are those of `export_text`."""

    def __init__(
        self,
        tree: Any,
        feature_names: Any,
        class_names: Any,
        digits: int | None,
        max_levels: int | None,
        show_missing: bool,
    ) -> None:
        _check_tree(tree)
        check_count("digits", digits, 1)
        check_count("max_levels", max_levels, 1)
        fitted = fitted_of(tree)
        self._tree, self._schema, self._task = fitted.trees, fitted.schema, fitted.acting
        self._digits, self._max_levels = digits, max_levels
        names = _renamed("feature_names", feature_names, self._schema.column_names)
        self._names = self._schema.features.names(names)
        labels = [label for classes in self._task.classes for label in classes]
        self.class_names = _renamed("class_names", class_names, labels)
        self.table = table = NodeTable.of(self._tree)
        self.parent = parents(self._tree)
        self._splits_below = sum_subtrees(self._tree, table.left >= 0).astype(int)
        self._digits_by_column: dict[int, int] = {}
        # A model does not record which columns had gaps, but a split that singles them out does.
        heavier_right = table.weight[table.left] <= table.weight[table.right] * (1 + 1e-9)
        telling = (table.missing_right != heavier_right) | np.isinf(table.threshold)
        self._has_gaps = np.full(len(self._names), bool(show_missing))
        self._has_gaps[table.column[telling & (table.left >= 0)]] = True

    def walk(self, max_depth: int | None) -> Iterator[Rule]:
        """The nodes depth first, left before right."""
        check_count("max_depth", max_depth, 0)
        table = self.table
        pending: list[tuple[int, int, str, str, dict[int, _Possible]]] = [(0, 0, "", "", {})]
        while pending:
            node, depth, name, test, narrowed = pending.pop()
            ends = table.left.item(node) < 0 or depth == max_depth
            yield Rule(node, depth, name, test, ends)
            if ends:
                continue
            j, child = table.column.item(node), table.left.item(node)
            possible = narrowed.get(j) or _Possible(np.arange(self._tree.n_levels.item(j)))
            sides = self._sides(node, possible)
            for side in (1, 0):
                test, left_over = sides[side]
                below = narrowed | {j: left_over}
                pending.append((child + side, depth + 1, self._names[j], test, below))

    def answer(self, node: int) -> str:
        return self.answers([node])[0]

    def answers(self, nodes: Sequence[int]) -> list[str]:
        """What each node predicts: for each output, the value, or the class and its share."""
        outputs: list[list[str]] = []
        for batch in batches(len(nodes), self._tree.width):
            values = self.table.value[np.array(nodes[batch])]
            if not self.class_names:
                digits = self._digits or 6
                outputs += [[write_number(x, digits) for x in row] for row in values.tolist()]
                continue
            best = self._task.choose(values).astype(int)
            shares = np.take_along_axis(values, best, axis=1)
            for row in zip(best.tolist(), shares.tolist(), strict=True):
                pairs = zip(*row, strict=True)
                outputs.append([f"{self.class_names[k]} ({_percent(x)})" for k, x in pairs])
        return [", ".join(parts) for parts in outputs]

    def size(self, rule: Rule) -> str:
        """A node's training rows, and the splits below it that are not shown."""
        hidden = self._splits_below.item(rule.node) if rule.ends else 0
        rows = _counted(self.table.rows.item(rule.node), "row")
        return f"{rows}, {_counted(hidden, 'more split')}" if hidden else rows

    def _sides(self, node: int, possible: _Possible) -> list[tuple[str, _Possible]]:
        """The test for each child of a split, and what can still be in its column."""
        table, j, levels = self.table, self.table.column.item(node), possible.levels
        threshold, missing_right = table.threshold.item(node), table.missing_right.item(node)
        on_left = on_right = levels
        if len(levels):
            order = self._tree.level_order[0, self._tree.level_start[j] + levels]
            right = np.where(order < 0, table.unseen_right[node], order >= threshold)
            on_left, on_right = levels[~right], levels[right]
        sides = (
            _Possible(on_left, possible.missing and not missing_right),
            _Possible(on_right, possible.missing and missing_right),
        )
        if math.isinf(threshold) and not len(on_left if threshold < 0 else on_right):
            present = int(threshold < 0)  # the side that all but missing values take
            tests = ["is missing", "is missing"]
            # A level that training lacked is present too, but may go with the missing values.
            is_exact = j not in self._schema.levels or table.unseen_right[node] == present
            tests[present] = "is present" if is_exact else self._among(j, levels)
            return list(zip(tests, sides, strict=True))
        if j in self._schema.levels:
            tests = [self._among(j, side.levels) for side in sides]
        else:
            value = write_threshold(self._schema, j, threshold, self._telling_digits(j))
            tests = [f"< {value}", f">= {value}"]
        return [
            (f"{test} or missing" if side.missing and self._has_gaps[j] else test, side)
            for test, side in zip(tests, sides, strict=True)
        ]

    def _among(self, column: int, levels: NDArray[np.intp]) -> str:
        names = [repr(self._schema.levels[column][k]) for k in levels[: self._max_levels]]
        if len(levels) == 1:
            return f"is {names[0]}"
        more = f" and {len(levels) - len(names):,} more" if len(names) < len(levels) else ""
        return f"in {{{', '.join(names)}{more}}}"

    def _telling_digits(self, column: int) -> int | None:
        """Enough digits to tell this column's thresholds apart."""
        if self._digits is None:
            return None
        if column not in self._digits_by_column:
            table, digits = self.table, self._digits
            cuts = np.unique(table.threshold[(table.column == column) & (table.left >= 0)])
            while len({write_number(x, digits) for x in cuts}) < len(cuts):
                digits += 1
            self._digits_by_column[column] = digits
        return self._digits_by_column[column]


def export_text(
    tree: Any,
    *,
    feature_names: Sequence[str] | None = None,
    class_names: Sequence[str] | None = None,
    max_depth: int | None = 10,
    digits: int | None = None,
    max_levels: int | None = None,
    show_missing: bool = False,
) -> str:
    """Write a tree as indented rules, with the names of its columns, categories and classes.

    Parameters
    ----------
    tree : fitted decision tree
        Or one of an ensemble's `estimators_`.
    feature_names, class_names : sequence of str, optional
        Names to use instead of the tree's own, in the order of its columns and of `classes_`.
    max_depth : int or None, default=10
        Deeper branches are summed up in one line. None writes them all.
    digits : int, optional
        Significant digits. A threshold that they round is marked "about", and gets more where two
        would otherwise look the same. By default thresholds are exact, and predictions have 6.
    max_levels : int, optional
        The maximum number of categories to name in one rule. The others are counted. By default all
        are named.
    show_missing : bool, default=False
        Say for every split where a missing value goes. Otherwise, columns in which it always
        follows the heavier branch, as an unseen category does, carry no mark.

    Returns
    -------
    str
        One line for each branch.
    """
    rules = Rules(tree, feature_names, class_names, digits, max_levels, show_missing)
    walked = list(rules.walk(max_depth))
    answers = iter(rules.answers([rule.node for rule in walked if rule.ends]))
    lines = []
    for rule in walked:
        line = "|   " * (rule.depth - 1) + f"{rule.column} {rule.test}" if rule.depth else "always"
        if rule.ends:
            lines.append(f"{line}: {next(answers)} [{rules.size(rule)}]\n")
        elif rule.depth:
            lines.append(f"{line}\n")
    return "".join(lines)


def check_count(name: str, value: Any, least: int) -> None:
    if value is not None and not (is_whole(value) and value >= least):
        raise ValueError(f"{name} must be an integer of at least {least}, or None, got {value!r}.")


def _check_tree(tree: Any) -> None:
    if isinstance(tree, Ensemble):
        raise TypeError(
            f"A {type(tree).__name__} has many estimators. Pass one tree, such as "
            "model.estimators_[0]."
        )
    if not isinstance(tree, DecisionTree):
        raise TypeError(
            f"Expected a bagwood decision tree, got {type(tree).__module__}.{type(tree).__name__}. "
            "bagwood.from_sklearn(tree) converts scikit-learn's."
        )


def _renamed(parameter: str, given: Any, names: Sequence[Any]) -> list[str]:
    if given is not None and (isinstance(given, str) or np.shape(given) != (len(names),)):
        raise ValueError(f"{parameter} must be a list of {len(names)} names for this tree.")
    return [one_line(name) for name in (names if given is None else given)]


def _percent(share: float) -> str:
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
