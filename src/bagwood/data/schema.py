"""What a model remembers of its columns, so that new rows are read as the training rows were."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import limits
from .arrays import Matrix
from .columns import Column, Kind, Level, Levels, plain
from .tables import Source, column_label, float_type

UNSEEN = -1  # the number of a level that the training data lacked
_FEW_ROWS = 8  # of a frame: so few are read faster value by value than column by column

_PLURALS = {"number": "numbers", "category": "text", "date": "dates", "duration": "durations"}


@dataclass(frozen=True)
class Schema:
    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]
    levels: dict[int, tuple[Level, ...]] = field(default_factory=dict)  # by column, sorted
    origins: dict[int, int] = field(default_factory=dict)  # taken from integers past 2**52
    dtype: str = "float64"  # of the training matrix if dense; an ONNX graph takes this type

    @classmethod
    def of_numbers(cls, source: Source, dtype: str = "float64") -> "Schema":
        """The schema that takes every column for a number."""
        one: tuple[Kind, ...] = ("number",)
        return cls(source.names, one * source.n_columns, dtype=dtype)

    @classmethod
    def learn(
        cls, X: Any, categorical: Any = "from_dtype", *, warn: bool = True
    ) -> tuple["Schema", Matrix]:
        """The schema of training data, and that data as a matrix."""
        source = Source(X)
        chosen = _chosen_columns(source, categorical)
        if not chosen and (matrix := source.as_numbers()) is not None:
            dtype = "float64" if source.is_sparse else matrix.dtype.name
            return cls.of_numbers(source, dtype), matrix
        if source.is_sparse:
            raise ValueError("categorical_features cannot be used with a sparse X.")

        columns = [source.column(j, parse=j not in chosen) for j in range(source.n_columns)]
        levels, origins, dtypes = {}, {}, []
        for j, column in enumerate(columns):
            if isinstance(column, Levels) or j in chosen:
                columns[j] = found = column.as_levels()
                levels[j] = sort_levels(found.distinct)
                if warn and j not in chosen and (mistyped := found.mistyped()):
                    kind, example = mistyped
                    warnings.warn(
                        f"Column {source.label(j)} looks like {kind}, but holds text such as "
                        f"{example!r}, so it is read as {len(levels[j]):,} unordered levels. "
                        f"Convert it to {kind}, or name it in categorical_features.",
                        stacklevel=2,
                    )
            else:
                dtypes.append(column.values.dtype)
                if origin := column.origin():
                    origins[j] = origin
        limits.check(sum(map(len, levels.values())), limits.LEVELS, "Levels of all categories")
        kinds = tuple(column.kind for column in columns)
        dtype = float_type(dtypes) if source.is_frame else float_type([source.array.dtype])
        schema = cls(source.names, kinds, levels, origins, np.dtype(dtype).name)
        matrix = np.empty((source.n_rows, source.n_columns), dtype, order="F")
        for j, column in enumerate(columns):
            matrix[:, j] = schema._encode_column(j, column)
        return schema, matrix

    def encode(self, X: Any, owner: str = "The model", *, warn: bool = True) -> Matrix:
        """New rows as a matrix."""
        if (
            type(X) is np.ndarray
            and X.shape[1:] == (len(self.kinds),)
            and X.dtype in (np.float64, np.float32)
            and self._all_numbers
            and self.names is None
            and X.flags.aligned
            and len(X)
        ):
            return X  # serving one row at a time leaves no room for more
        source = Source(X)
        positions = self.match(source, owner, warn=warn)
        few = source.is_frame and source.n_rows <= _FEW_ROWS
        whole = not few and self._all_numbers and positions == range(source.n_columns)
        if whole and (numbers := source.as_numbers()) is not None:
            return numbers
        matrix = np.empty((source.n_rows, len(self.kinds)), order="F")
        cells = source.cells(positions) if few else None
        for j, position in enumerate(positions):
            values: Any = [self._encode_cell(j, cell) for cell in cells[j]] if cells else []
            if not values or None in values:
                values = self._encode_column(j, source.column(position, parse=j not in self.levels))
            matrix[:, j] = values
        return matrix

    def match(self, source: Source, owner: str, *, warn: bool = True) -> Sequence[int]:
        """Where each of the model's columns is in the source."""
        if self.names and source.names and self.names != source.names:
            position = {name: j for j, name in enumerate(source.names)}
            if absent := [name for name in self.names if name not in position]:
                more = f" and {len(absent) - 10} more" if len(absent) > 10 else ""
                raise ValueError(
                    f"X lacks columns that {owner} was fitted on: "
                    f"{', '.join(map(repr, absent[:10]))}{more}."
                )
            return [position[name] for name in self.names]
        if source.n_columns != len(self.kinds):
            raise ValueError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(self.kinds)} features as input."
            )
        if warn and self.names != source.names:
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names"
                if self.names
                else f"X has feature names, but {owner} was fitted without feature names",
                stacklevel=2,
            )
        return range(source.n_columns)

    def select(self, columns: Sequence[int]) -> "Schema":
        """The schema of these columns, which may repeat."""
        return Schema(
            tuple(self.names[j] for j in columns) if self.names else None,
            tuple(self.kinds[j] for j in columns),
            {k: self.levels[j] for k, j in enumerate(columns) if j in self.levels},
            {k: self.origins[j] for k, j in enumerate(columns) if j in self.origins},
            self.dtype,
        )

    @property
    def n_levels(self) -> NDArray[np.uint32]:
        """By column; 0 where it is not a category."""
        counts = np.zeros(len(self.kinds), np.uint32)
        for j, levels in self.levels.items():
            counts[j] = len(levels)
        return counts

    def label(self, column: int) -> str:
        return column_label(self.names, column)

    def infinity_error(self, matrix: Matrix) -> ValueError:
        """Name the first column of a matrix in which the engine met infinity."""
        if isinstance(matrix, sparse.csr_array):
            column = matrix.indices[np.isinf(matrix.data)].min()
        else:
            column = np.isinf(matrix).any(axis=0).argmax()
        return ValueError(
            f"Column {self.label(int(column))} of X contains infinity. Use NaN for a missing value."
        )

    @cached_property
    def _all_numbers(self) -> bool:
        return not self.origins and set(self.kinds) == {"number"}

    @cached_property
    def _level_numbers(self) -> dict[int, dict[Level, int]]:
        return {j: {x: k for k, x in enumerate(levels)} for j, levels in self.levels.items()}

    def _encode_cell(self, j: int, value: Any) -> float | None:
        """A plain number, a known level or a gap. None leaves the rest to `_encode_column`."""
        kind = type(value)
        if value is None or (kind is float and value != value):
            return np.nan
        if j in self.levels:  # a float may be an integer level that pandas has rounded
            return self._level_numbers[j].get(value) if kind in (str, int, bool) else None
        is_number = kind in (float, int, bool) and self.kinds[j] == "number"
        return float(value) if is_number and j not in self.origins else None

    def _encode_column(self, j: int, column: Column) -> NDArray[Any] | float:
        if j in self.levels:
            found = column.as_levels()
            values = [plain(value) for value in found.distinct]
            was_text, is_text = (
                {isinstance(x, str) for x in xs} for xs in (self.levels[j], values)
            )
            if was_text and is_text and was_text.isdisjoint(is_text):  # then no level could match
                raise ValueError(
                    f"Column {self.label(j)} holds values such as {values[0]!r}, but the model "
                    f"was fitted on levels such as {self.levels[j][0]!r}."
                )
            return found.spread([self._level_numbers[j].get(value, UNSEEN) for value in values])
        if not isinstance(column, Levels) and column.kind == self.kinds[j]:
            return column.as_floats(self.origins.get(j, 0))
        if column.is_empty():
            return np.nan
        example = f" (such as {column.distinct[0]!r})" if isinstance(column, Levels) else ""
        raise ValueError(
            f"Column {self.label(j)} holds {_PLURALS[column.kind]}{example}, but the model was "
            f"fitted on {_PLURALS[self.kinds[j]]} there."
        )


def sort_levels(values: Sequence[Any]) -> tuple[Level, ...]:
    """An order that depends on neither the rows' order nor the library that held them."""
    return tuple(sorted(set(map(plain, values)), key=lambda x: (isinstance(x, str), x)))


def _chosen_columns(source: Source, categorical: Any) -> set[int]:
    """The columns that `categorical_features` names. Text columns are categories in any case."""
    if categorical is None or isinstance(categorical, str):
        return set()
    chosen = list(categorical)
    if chosen and all(isinstance(item, bool | np.bool_) for item in chosen):
        if len(chosen) != source.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(chosen)} columns, but X has "
                f"{source.n_columns}."
            )
        return set(np.flatnonzero(chosen).tolist())
    positions = set()
    for item in chosen:
        if isinstance(item, Integral) and 0 <= int(item) < source.n_columns:
            positions.add(int(item))
        elif isinstance(item, str) and source.names and item in source.names:
            positions.add(source.names.index(item))
        else:
            raise ValueError(f"categorical_features names {item!r}, which is not a column of X.")
    return positions
