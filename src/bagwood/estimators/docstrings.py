"""Each parameter is described once, and added to the docstrings of all that take it."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import Self, TypeVar

T = TypeVar("T", bound=type)

_PARAMETERS = {
    "bootstrap": ("bool", "Draw each bag with replacement."),
    "bootstrap_features": ("bool", "Draw each member's columns with replacement."),
    "categorical_features": (
        '"from_dtype" or list',
        "Categorical and enum columns are split as sets of levels, and so is text that spells no\n"
        "numbers or dates. A list of names or positions, or a boolean mask, adds other columns.",
    ),
    "text_features": (
        '"auto", list or None',
        'Columns of free text, by name or position, which are read as words. "auto" takes those\n'
        "whose values have several words and seldom repeat. With None, all text is categories.",
    ),
    "ccp_alpha": ("float", "The price of a leaf in minimal cost-complexity pruning."),
    "class_weight": (
        'dict, list of dicts, "balanced" or None',
        'Multiplies the rows\' weights by class. Forests also take "balanced_subsample", which\n'
        "balances each bag.",
    ),
    "criterion": (
        "str",
        'The impurity that splits reduce: "gini", "entropy" or "log_loss" for classes;\n'
        '"squared_error", "absolute_error" or "poisson" in regression.',
    ),
    "date_features": (
        '"ordered" or "calendar"',
        'Dates are split by their order. "calendar" also splits on their month, weekday, day of\n'
        "the month, day of the year and time of day, those that vary in training.",
    ),
    "estimator": (
        "estimator or None",
        "The learner of which each member is a copy. A decision tree, ours or scikit-learn's,\n"
        "runs on bagwood's engine, as does the default.",
    ),
    "handle_unknown": (
        '"ignore", "warn" or "error"',
        "What predicting does at a level that training lacked. Unless that is an error, the level\n"
        "follows the larger child of each split. It can be changed after the fit.",
    ),
    "leaf_estimate": (
        '"in_bag" or "oob"',
        "The rows that give a tree's leaves their values: its own bag, or those that it left out.\n"
        "With the latter, a tree abstains where no such row reached the leaf.",
    ),
    "learning_rate": ("float", "Multiplies each member's weight."),
    "loss": ('"linear", "square" or "exponential"', "How a row's error raises its weight."),
    "max_depth": ("int or None", "The greatest depth of a tree."),
    "max_features": (
        'int, float, "sqrt", "log2" or None',
        "How many columns each node draws, from those that are not constant in it. A float is\n"
        "a share of all columns, and None is all.",
    ),
    "max_leaf_nodes": ("int or None", "Make the best splits first, up to this many leaves."),
    "max_samples": (
        "int, float or None",
        "Draws in each bag: a count, a share of the rows (or groups), or None for as many as\n"
        "there are.",
    ),
    "min_impurity_decrease": (
        "float",
        "A split must remove this much impurity, weighted by the node's share of the rows.",
    ),
    "min_samples_leaf": ("int or float", "The fewest distinct rows in a leaf, or their share."),
    "min_samples_split": ("int or float", "The fewest distinct rows to split, or their share."),
    "min_weight_fraction_leaf": ("float", "The least share of a tree's weight in a leaf."),
    "monotonic_cst": (
        "list, dict by column name, or None",
        "1 where the prediction (of the second class) may only rise with a column, -1 where it\n"
        "may only fall, else 0.",
    ),
    "n_estimators": ("int", "The number of members."),
    "n_jobs": (
        "int or None",
        "Threads. None means all cores, unless Dask, joblib or OMP_NUM_THREADS\n"
        "says otherwise; -2 is all but one. It changes no bit of the result.",
    ),
    "oob_score": (
        "bool, callable or str",
        "Score each row by the members that left it out: by accuracy or R², by a function\n"
        "``metric(y_true, y_pred)``, or by a scikit-learn scorer's name.",
    ),
    "random_state": ("int, RandomState, Generator or None", "The source of every random choice."),
    "sampling": (
        '"uniform", "stratified" or "balanced"',
        "Bags ignore the classes, keep their shares, or draw them equally.",
    ),
    "splitter": ('"best" or "random"', "Search each candidate column, or cut it at random."),
    "uncertainty": (
        "bool",
        "Keep what `predict_quantiles` and `predict_interval`, or `predict_set`, need. A\n"
        "regressor then holds the training targets.",
    ),
    "verbose": ("int", "1 shows a progress bar."),
    "voting": (
        '"soft" or "hard"',
        "Average the members' probabilities, or give each one vote and report vote shares.",
    ),
    "warm_start": ("bool", "Keep the members of the last fit, and add more."),
}

_METHOD_PARAMETERS = {
    "X": "X : frame, array-like or sparse matrix of shape (n_rows, n_features)",
    "check_input": "check_input : bool, default=True\n    As in `fit`.",
    "params": "**params\n    For the members' own method.",
}

_COMMON_ATTRIBUTES = """n_features_in_ : int
feature_names_in_ : ndarray of str
    Where X had named columns.
n_outputs_ : int"""
_CLASS_ATTRIBUTES = """classes_ : ndarray, or a list with one for each output
    The sorted labels.
n_classes_ : int, or a list with one for each output
threshold_ : float or None
    Of two classes, `predict` gives the second where its probability is at least this. It is None
    after a fit, for the likelier class. Assign it; it is saved with the model."""


def extended(name: str, word: str, meaning: str) -> tuple[str, str]:
    """A parameter's description, for a class where it may also be this word."""
    kind, text = _PARAMETERS[name]
    return f'{kind.replace(" or ", ", ")} or "{word}"', f'{text}\n"{word}" {meaning}'


def documented(attributes: str, **overrides: tuple[str, str]) -> Callable[[T], T]:
    """Add the Parameters and Attributes sections. `overrides` describe some parameters anew."""

    def decorate(cls: T) -> T:
        lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
        for name, parameter in inspect.signature(cls).parameters.items():
            kind, text = overrides.get(name) or _PARAMETERS[name]
            lines += [f"{name} : {kind}, default={parameter.default!r}", indent(text, "    ")]
        lines += ["", "Attributes", "----------", inspect.cleandoc(attributes), _COMMON_ATTRIBUTES]
        if cls.__name__.endswith("Classifier"):
            lines.append(_CLASS_ATTRIBUTES)
        cls.__doc__ = "\n".join(lines) + "\n"
        for base in cls.__mro__:
            if base.__module__.startswith("bagwood."):
                document_methods(base)
        return cls

    return decorate


def document_methods(cls: T) -> T:
    """Add what methods share: the Parameters of one that takes only the usual ones and has no such
    section, and the Returns of one that returns `self`."""
    for name, method in vars(cls).items():
        if name.startswith("_") or not (inspect.isfunction(method) and method.__doc__):
            continue
        text, signature = inspect.cleandoc(method.__doc__), inspect.signature(method)
        entries = [_METHOD_PARAMETERS.get(x, "") for x in list(signature.parameters)[1:]]
        if entries and all(entries) and "Parameters\n" not in text:
            section = "\n".join(["Parameters", "----------", *entries])
            method.__doc__ = re.sub("(?=Returns\n|Yields\n)", f"{section}\n\n", text, count=1)
        if signature.return_annotation is Self and "Returns\n" not in text:
            method.__doc__ = f"{text}\n\nReturns\n-------\nself"
    return cls
