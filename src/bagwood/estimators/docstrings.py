"""Each parameter is described once, and added to the docstrings of all that take it."""

import inspect
import re
from collections.abc import Callable
from textwrap import fill, indent
from typing import Self, TypeVar

T = TypeVar("T", bound=type)

_PARAMETERS = {
    "bootstrap": ("bool", "Whether each sample of rows is drawn with replacement."),
    "bootstrap_features": ("bool", "Whether each estimator's columns are drawn with replacement."),
    "categorical_features": (
        '"from_dtype" or list',
        "Categorical and enum columns are split as sets of categories, and so is text that does "
        "not hold numbers or dates. A list of names or positions, or a boolean mask, adds other "
        "columns.",
    ),
    "text_features": (
        '"auto", list or None',
        'Columns of free text, by name or position, which are read as words. "auto" selects '
        "columns whose values have several words and seldom repeat. None treats all text as "
        "categories.",
    ),
    "ccp_alpha": ("float", "The complexity parameter of minimal cost-complexity pruning."),
    "class_weight": (
        'dict, list of dicts, "balanced" or None',
        'Multiplies the rows\' weights by class. Forests also take "balanced_subsample", which '
        "balances each bootstrap sample.",
    ),
    "criterion": (
        "str",
        'The impurity that splits reduce: "gini", "entropy" or "log_loss" for classes;\n'
        '"squared_error", "absolute_error" or "poisson" in regression.',
    ),
    "date_features": (
        '"ordered" or "calendar"',
        'Dates are split by their order. "calendar" also splits on their month, weekday, day of '
        "the month, day of the year and time of day, if these vary in the training data.",
    ),
    "estimator": (
        "estimator or None",
        "The base estimator, of which copies are fitted. The default is a decision tree. bagwood "
        "grows decision trees itself, even if you pass one of scikit-learn's.",
    ),
    "handle_unknown": (
        '"ignore", "warn" or "error"',
        "What to do when predicting for a category that was not seen in training. Unless an "
        "error is raised, the row follows the larger child of each split. It can be changed "
        "after fitting.",
    ),
    "leaf_estimate": (
        '"in_bag" or "oob"',
        "Whether a tree's leaf values come from its bootstrap sample or from its out-of-bag "
        "rows. With the latter, a tree does not vote if no out-of-bag row reached the leaf.",
    ),
    "learning_rate": ("float", "The factor by which each estimator's weight is multiplied."),
    "loss": ('"linear", "square" or "exponential"', "How a row's error raises its weight."),
    "max_depth": ("int or None", "The maximum depth of a tree. None sets no limit."),
    "max_features": (
        'int, float, "sqrt", "log2" or None',
        "The number of columns to consider at each split, not counting those that are constant "
        "in the node. A float is a fraction of all columns, and None means all of them.",
    ),
    "max_leaf_nodes": (
        "int or None",
        "The maximum number of leaves. The best splits are made first.",
    ),
    "max_samples": (
        "int, float or None",
        "The size of each bootstrap sample. A float is a fraction of the rows (or groups), and "
        "None means as many as there are.",
    ),
    "min_impurity_decrease": (
        "float",
        "A split must remove this much impurity, weighted by the node's share of the rows.",
    ),
    "min_samples_leaf": (
        "int or float",
        "The minimum number, or fraction, of distinct rows in a leaf.",
    ),
    "min_samples_split": (
        "int or float",
        "The minimum number, or fraction, of distinct rows needed to split a node.",
    ),
    "min_weight_fraction_leaf": ("float", "The minimum fraction of the total weight in a leaf."),
    "monotonic_cst": (
        "list, dict by column name, or None",
        "For each column, 1 if the prediction may only rise with it, -1 if it may only fall, and "
        "0 for no constraint. In a classifier this is the probability of the second class.",
    ),
    "n_estimators": ("int", "The number of estimators in the ensemble."),
    "n_jobs": (
        "int or None",
        "The number of threads. None means all cores, unless Dask, joblib or OMP_NUM_THREADS "
        "sets a limit, and -2 means all but one. Results are identical for any number.",
    ),
    "oob_score": (
        "bool, callable or str",
        "Whether to compute the out-of-bag score. True uses accuracy or R². You can also pass a "
        "function ``metric(y_true, y_pred)``, or the name of a scikit-learn scorer.",
    ),
    "random_state": ("int, RandomState, Generator or None", "The source of every random choice."),
    "sampling": (
        '"uniform", "stratified" or "balanced"',
        "Whether bootstrap samples ignore the classes, keep their proportions, or draw equally "
        "from each.",
    ),
    "splitter": (
        '"best" or "random"',
        "Whether to search each candidate column for its best split, or cut it at random.",
    ),
    "uncertainty": (
        "bool",
        "Whether to enable a regressor's `predict_quantiles` and `predict_interval`, or a "
        "classifier's `predict_set`. A regressor then stores the training targets.",
    ),
    "verbose": ("int", "1 shows a progress bar."),
    "voting": (
        '"soft" or "hard"',
        "Whether to average the estimators' probabilities, or to give each estimator one vote "
        "and report the fractions of the votes.",
    ),
    "warm_start": ("bool", "Whether to keep the estimators of the last fit, and add more."),
}

_METHOD_PARAMETERS = {
    "X": "X : frame, array-like or sparse matrix of shape (n_rows, n_features)",
    "check_input": "check_input : bool, default=True\n    As in `fit`.",
    "params": "**params\n    Passed to the same method of each estimator.",
}

_COMMON_ATTRIBUTES = """n_features_in_ : int
feature_names_in_ : ndarray of str
    Defined only if X had named columns.
n_outputs_ : int"""
_CLASS_ATTRIBUTES = """classes_ : ndarray, or a list with one for each output
    The sorted labels.
n_classes_ : int, or a list with one for each output
threshold_ : float or None
    With two classes, `predict` returns the second if its probability is at least this. Fitting sets
    it to None, which selects the likelier class. A value that you assign is saved too."""


def extended(name: str, word: str, meaning: str) -> tuple[str, str]:
    """A parameter's description, for a class where it may also be this word."""
    kind, text = _PARAMETERS[name]
    return f'{kind.replace(" or ", ", ")} or "{word}"', f'{text} "{word}" {meaning}'


def documented(attributes: str, **overrides: tuple[str, str]) -> Callable[[T], T]:
    """Add the Parameters and Attributes sections. `overrides` describe some parameters anew."""

    def decorate(cls: T) -> T:
        lines = [inspect.cleandoc(cls.__doc__ or ""), "", "Parameters", "----------"]
        for name, parameter in inspect.signature(cls).parameters.items():
            kind, text = overrides.get(name) or _PARAMETERS[name]
            text = indent(fill(text, 92, break_on_hyphens=False), "    ")
            lines += [f"{name} : {kind}, default={parameter.default!r}", text]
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
