"""The shell of a transformer that predicts no target, and so holds no `Fitted`."""

import os
from collections.abc import Mapping
from typing import IO, Any, ClassVar, Generic, TypeVar

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils._set_output import _get_output_config
from sklearn.utils.validation import check_is_fitted

from .. import exports
from ..checks import State
from ..data.schema import Schema
from ..engine.threads import passes_on
from ..format.model_file import write_content
from ..format.pickles import from_pickle, to_pickle
from .describing import advising_pickle, describe
from .parameters import Rule, check_parameters

T = TypeVar("T")


class Standalone(exports.PickledByName, BaseEstimator, Generic[T]):
    _rules: ClassVar[Mapping[str, Rule]]
    _derived: ClassVar[tuple[str, ...]]  # the attributes that `_describe` gives the values of
    _learnt: T

    def _describe(self, learnt: T) -> tuple[Schema, tuple[Any, ...]]:
        raise NotImplementedError

    def _pack(self, learnt: T, for_file: bool = False) -> State:
        raise NotImplementedError

    def _unpack(self, state: State) -> T:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str] | IO[bytes]) -> None:
        """Write what was fitted to a file that `bagwood.load` opens, in any later release.

        Parameters
        ----------
        path : str, path or binary file object
            If saving fails, a file that was already there is left whole.
        """
        check_is_fitted(self)
        check_parameters(self, self._rules)
        with advising_pickle(self), passes_on(self.n_jobs):
            write_content(path, *describe(self), self._pack(self._learnt, for_file=True), {})

    def _load(self, state: State) -> None:
        check_parameters(self, self._rules)
        with passes_on(self.n_jobs):
            self._adopt(self._unpack(state))

    def _adopt(self, learnt: T) -> None:
        """In one step, with no trace of an earlier fit."""
        schema, values = self._describe(learnt)
        new = dict(zip(self._derived, values, strict=True))
        if schema.names:
            new["feature_names_in_"] = np.array(schema.names, dtype=object)
        self.__dict__ = self._own() | new | {"_learnt": learnt, "n_features_in_": len(schema.kinds)}

    def _own(self) -> State:
        derived = {"_learnt", "n_features_in_", "feature_names_in_", *self._derived}
        return {name: value for name, value in vars(self).items() if name not in derived}

    def _as_output(self, table: Any) -> Any:
        """scikit-learn's own conversion loses a Polars frame's types, and fails on Arrow."""
        if _get_output_config("transform", self)["dense"] != "pandas":
            return table
        frame = nw.from_native(table, pass_through=True)
        return frame.to_pandas() if isinstance(frame, nw.DataFrame) else table

    def __getstate__(self) -> State:
        return to_pickle(self._own(), vars(self).get("_learnt"), self._pack)

    def __setstate__(self, pickled: State) -> None:
        subject = f"The pickle of this {type(self).__name__}"
        attributes, learnt = from_pickle(pickled, subject, self._unpack)
        ours = next(kind for kind in type(self).__mro__ if exports.is_estimator(kind))
        self.__dict__.update(vars(ours()) | attributes)  # defaults for newer parameters
        if learnt is not None:
            self._adopt(learnt)


def learnt_by(model: Standalone[T]) -> T:
    return model._learnt


def refuse_transformer(model: Any, function: str) -> None:
    if isinstance(model, Standalone):
        raise TypeError(
            f"{function} needs a model that makes predictions, but {type(model).__name__} only "
            "transforms X. Fit a forest on the result of its transform, and pass that forest."
        )
