"""From the flags of `train` to an estimator."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import exports
from ..analysis.compare import make_model
from ..assessment.validation import leaves_rows_out
from ..estimators.base import Model
from ..tables.dataset import Dataset, Texts
from ..tables.messages import suggest
from ..tables.options import Roles, TargetKind
from .kinds import find_kind

_WORDS = {"true": True, "false": False, "none": None, "null": None}


@dataclass(frozen=True)
class ModelSpec:
    """The model that was asked for, before the task is known."""

    model: str
    trees: str | None
    tune: bool
    settings: Sequence[str]
    seed: int

    def __post_init__(self) -> None:
        trees = self.trees
        if trees not in (None, "auto") and not (trees and trees.isdecimal() and int(trees)):
            raise ValueError(f"--trees takes a whole number from 1, or 'auto', not {trees!r}.")
        if trees == "auto" and self.model == "adaboost":
            raise ValueError("--trees auto goes by out-of-bag rows, and AdaBoost has none.")
        if trees is not None and self.model == "auto":
            raise ValueError("--trees does not go with --model auto, which chooses its own.")
        if self.tune and not self.is_forest:
            raise ValueError("--tune works with --model random-forest or extra-trees.")
        for setting in self.settings:
            if "=" not in setting:
                raise ValueError(f"--set takes NAME=VALUE, such as max_depth=8, not {setting!r}.")

    @property
    def is_forest(self) -> bool:
        return self.model in ("random-forest", "extra-trees")

    @property
    def wraps_tree(self) -> bool:
        return self.model in ("bagging", "adaboost")

    @property
    def texts(self) -> Texts:
        given = dict(map(_parse_setting, self.settings)).get("text_features", "auto")
        if self.model != "auto" or given is None:
            return ()
        if isinstance(given, list | tuple) and all(isinstance(x, str) for x in given):
            return tuple(given)
        return "auto"

    def settle_task(self, roles: Roles) -> Roles:
        """A setting that only regressors have says that the target is a quantity."""
        given = dict(map(_parse_setting, self.settings))
        is_quantity = "loss" in given or given.get("criterion") == "poisson"
        if not is_quantity or find_kind(self.model).estimator:
            return roles
        if roles.task == "classification":
            name = "loss" if "loss" in given else "criterion"
            raise ValueError(f"--set {name}={given[name]} does not go with --task classification.")
        return replace(roles, task=TargetKind.REGRESSION)

    def build(self, data: Dataset) -> Model:
        """An estimator that leaves rows out of bag if it can, so that it has an OOB score."""
        classify = data.classify
        given = dict(map(_parse_setting, self.settings))
        values: dict[str, object] = {"random_state": self.seed}
        if self.trees or self.wraps_tree:  # whose own defaults are fewer than the forests'
            values["n_estimators"] = _parse_value(self.trees or "100")
        if self.model == "auto" and data.categories:  # which it might take for free text
            values["categorical_features"] = list(data.categories)
        if self.is_forest or self.model == "bagging":
            values["bootstrap"] = True
        if wants_calendar(data) and "estimator__date_features" not in given:
            values["date_features"] = "calendar"
        if self.tune:
            values |= {"max_features": "oob", "min_samples_leaf": "oob"}
        if self.wraps_tree and any(name.startswith("estimator__") for name in given):
            depth = (1 if classify else 3) if self.model == "adaboost" else None
            values["estimator"] = make_model("tree", classify, max_depth=depth)
        estimator: Model
        if name := find_kind(self.model).estimator:
            estimator = exports.find(name)(**values)
        else:
            estimator = make_model(self.model, classify, **values)

        known = list(estimator.get_params())
        if self.wraps_tree:
            known += [f"estimator__{name}" for name in make_model("tree", classify).get_params()]
        if "estimator" in given and self.wraps_tree:
            raise ValueError(
                "--set: the estimators are trees. Shape them as in estimator__max_depth=3."
            )
        if given.get("loss") in ("poisson", "gamma", "tweedie") and self.model != "auto":
            raise ValueError(f"--set loss={given['loss']} needs --model auto.")
        for name in given:
            if name not in known:
                raise ValueError(
                    f"--set: {type(estimator).__name__} has no parameter {name!r}. "
                    + suggest(name, known, "parameters")
                )
        estimator.set_params(**given)
        if self.is_forest and leaves_rows_out(estimator) and "uncertainty" not in given:
            estimator.set_params(uncertainty=True)
        return estimator


def wants_calendar(data: Dataset) -> bool:
    """With --time, dates get their calendar parts, which come again in later rows."""
    return data.time is not None and "date" in data.kinds.values()


def _parse_setting(setting: str) -> tuple[str, object]:
    name, _, value = setting.partition("=")
    return name.strip().replace("-", "_"), _parse_value(value.strip())


def _parse_value(text: str) -> object:
    """A Python literal, or else the text itself."""
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return int(text) if text.isdecimal() else text
