"""What a model remembers of its columns, so that new rows are read as the training rows were."""

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import call, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import fields_of
from ..exports import PickledByName
from .arrays import Matrix
from .columns import Column, Kind, Level
from .encoders import UNSEEN, Encoder, LevelEncoder, NumberEncoder, TimeEncoder
from .expander import Expander
from .features import Features
from .matrix import MatrixBuilder, number_types, sparse_columns
from .records import Key, as_columns, as_rows, is_records, pick, refuse_absent
from .spelling import variant_levels
from .tables import Source, column_label
from .threads import map_on_threads

_FEW_ROWS = 8  # of a frame: so few are read faster value by value than column by column
_FEW_COLUMNS = 12  # of numbers: so few are read faster one by one than as a block
_MANY_ROWS = 50_000  # from here on, the libraries' loops outweigh the Python between them
_FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
_NUMBER_CELLS = {float, int, bool}
_PLAIN_CELLS = _NUMBER_CELLS | {str, type(None)}


@dataclass(frozen=True)
class Schema(PickledByName):
    """The fields are by the user's column. `features` describes the matrix that the trees see."""

    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]
    levels: dict[int, tuple[Level, ...]] = field(default_factory=dict)  # by column, sorted
    origins: dict[int, int] = field(default_factory=dict)  # taken from integers past 2**52
    dtype: str = "float64"  # of the training matrix if dense; an ONNX graph takes this type
    expanders: tuple[Expander, ...] = ()  # in the order of their columns
    # For each category whose levels may be spelt in other ways, those ways that training showed.
    spellings: dict[int, tuple[str, ...]] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Releases 0.1.0 and 0.2.0 pickled a schema with fewer fields, and `calendars`."""
        vars(self).update({"spellings": {}, "expanders": state.pop("calendars", ())} | state)

    __getstate__ = fields_of

    @classmethod
    def of_numbers(cls, source: Source, dtype: str = "float64") -> "Schema":
        """The schema that takes every column for a number."""
        one: tuple[Kind, ...] = ("number",)
        return cls(source.names, one * source.n_columns, dtype=dtype)

    @cached_property
    def features(self) -> Features:
        return Features(len(self.kinds), self.expanders)

    @property
    def n_levels(self) -> NDArray[np.uint32]:
        """By feature, as the engine takes it; 0 where it is not a category."""
        counts = np.zeros(len(self.features), np.uint32)
        for j, levels in self.levels.items():
            counts[j] = len(levels)
        return counts

    @cached_property
    def takes_arrays(self) -> bool:
        """Whether an array of floats needs no encoding, and no warning of its names."""
        return self.all_numbers and self.names is None

    @cached_property
    def texts(self) -> list[int]:
        """The columns of free text."""
        return [j for j, kind in enumerate(self.kinds) if kind == "text"]

    @property
    def keys(self) -> Sequence[Key]:
        """What a record calls the columns."""
        return self.names or range(len(self.kinds))

    @property
    def column_names(self) -> list[str]:
        """What results call the columns: x0, x1 and so on if they have no names."""
        return list(self.names or (f"x{j}" for j in range(len(self.kinds))))

    def label(self, column: int) -> str:
        return column_label(self.names, column)

    def likely_spellings(self, column: int) -> dict[Any, float]:
        """With their levels' numbers, for a reader that can only look text up: those seen in
        training, and each level in the usual cases, also with spaces or a full stop."""
        if column not in self.spellings:
            return {}
        cases = (str, str.lower, str.upper, str.capitalize, str.title)
        texts = {case(str(level)) for level in self.levels[column] for case in cases}
        texts = {form.format(x) for x in texts for form in ("{}", "{} ", " {}", " {} ", "{}.")}
        texts |= set(self.spellings[column])
        numbers = {text: self._cell_encoders[column](text) for text in sorted(texts)}
        return {text: float(number) for text, number in numbers.items() if number != UNSEEN}

    def levels_as_in(self, column: int, other: "Schema", place: int) -> tuple[Level, ...]:
        """A column's levels as the other schema spells them, unless that makes two of them one."""
        own, theirs = self.levels[column], other.levels[place]
        if column not in self.spellings or place not in other.spellings or own == theirs:
            return own
        counts = dict.fromkeys(own, 0) | dict.fromkeys(theirs, 1)
        variants: dict[Any, str] = variant_levels(counts)
        spelt = tuple(x if counts[x] else variants.get(x, x) for x in own)
        return spelt if len(set(spelt)) == len(own) else own

    def with_levels(self, changes: Mapping[int, tuple[Level, ...]]) -> "Schema":
        """With these levels for some columns. One that is given none becomes numbers."""
        levels, kinds = self.levels | dict(changes), list(self.kinds)
        for j, own in changes.items():
            kinds[j] = "category" if own else "number"
        levels = {j: levels[j] for j in sorted(levels) if kinds[j] == "category"}
        return replace(self, kinds=tuple(kinds), levels=levels)

    def select(self, columns: Sequence[int]) -> "Schema":
        """The schema of these columns, which may repeat."""
        expanders = self.features.expander_of
        return Schema(
            tuple(self.names[j] for j in columns) if self.names else None,
            tuple(self.kinds[j] for j in columns),
            {k: self.levels[j] for k, j in enumerate(columns) if j in self.levels},
            {k: self.origins[j] for k, j in enumerate(columns) if j in self.origins},
            self.dtype,
            tuple(replace(expanders[j], column=k) for k, j in enumerate(columns) if j in expanders),
            {k: self.spellings[j] for k, j in enumerate(columns) if j in self.spellings},
        )

    def unite_expanders(self, others: Iterable[Expander]) -> tuple[Expander, ...]:
        """Expanders with all the parts that either ours or the others have."""
        united = dict(self.features.expander_of)
        for other in others:
            ours = united.get(other.column, other)
            united[other.column] = ours.unite(other, self.label(other.column))
        return tuple(united[column] for column in sorted(united))

    def match(self, source: Source, owner: str, *, warn: bool = True) -> Sequence[int]:
        """Where each of the model's columns is in the source."""
        if self.names and source.names and self.names != source.names:
            position = {name: j for j, name in enumerate(source.names)}
            refuse_absent([name for name in self.names if name not in position], "X", owner)
            return [position[name] for name in self.names]
        if source.n_columns != len(self.kinds):
            raise ValueError(
                f"X has {source.n_columns} features, but {owner} is expecting "
                f"{len(self.kinds)} features as input."
            )
        if warn and self.names != source.names and (self.names or source.has_text_names):
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names"
                if self.names
                else f"X has feature names, but {owner} was fitted without feature names",
                stacklevel=2,
            )
        return range(source.n_columns)

    def infinity_error(self, matrix: Matrix) -> ValueError:
        """Name the first column of a matrix in which the engine met infinity."""
        if isinstance(matrix, np.ndarray):
            column = np.isinf(matrix).any(axis=0).argmax()
        else:
            column = matrix.indices[np.isinf(matrix.data)].min()
        return ValueError(
            f"Column {self.label(int(column))} of X contains infinity. Use NaN for a missing value."
        )

    def encode(
        self,
        X: Any,
        owner: str = "The model",
        *,
        warn: bool = True,
        unknown: str = "ignore",
        threads: Callable[[], int] = lambda: 1,
    ) -> Matrix:
        """New rows as a matrix.

        `unknown` is the estimator's `handle_unknown`. Only a long frame asks for its `threads`.
        """
        if type(X) is np.ndarray:
            if (
                X.shape[1:] == (len(self.kinds),)
                and X.dtype in _FLOAT_DTYPES
                and self.takes_arrays
                and X.flags.aligned
                and len(X)
            ):
                return X
        elif is_records(X):
            if (records := as_rows(X, self.keys)) is not None:
                return self._encode_records(records, records is X, owner, unknown)
            X = as_columns(X, self.keys, owner)
        source = Source(X)
        positions, is_long = self.match(source, owner, warn=warn), source.n_rows >= _MANY_ROWS
        return self._encode_table(source, positions, unknown, threads() if is_long else 1)

    def fill(
        self,
        matrix: MatrixBuilder,
        columns: Iterable[int],
        read: Callable[[int], Column],
        threads: int = 1,
    ) -> Matrix:
        """Finish a matrix that lacks only these columns and the expanders' parts."""

        texts = {}

        def write(j: int) -> None:
            matrix[j] = self._encoders[j].column(column := read(j))
            if self.kinds[j] == "text":
                texts[j] = column

        list(map_on_threads(write, columns, threads))
        parts = (y for x in self.expanders for y in x.encode(texts.get(x.column, matrix[x.column])))
        for k, values in enumerate(parts, len(self.kinds)):
            matrix[k] = values
        return matrix.matrix()

    def _encode_records(
        self, records: Sequence[Any], numbered: bool, owner: str, unknown: str
    ) -> Matrix:
        matrix = np.empty((len(records), len(self.features)))
        for i, record in enumerate(records):
            try:  # any other mapping might make up a value for an absent key
                cells = self._get_cells(record if type(record) is dict else {})
            except KeyError:
                cells = pick(record, self.keys, owner, i if numbered else None)
            if self.all_numbers and _NUMBER_CELLS.issuperset(map(type, cells)):
                with suppress(OverflowError):
                    matrix[i] = cells[: len(self.kinds)]
                    continue
            row = list(map(call, self._cell_encoders, cells))
            for expander in self.expanders:
                values = cells if expander.takes == "text" else row
                row += expander.encode_one(values[expander.column])
            matrix[i] = row
            if unknown != "ignore":
                for j in self.levels:
                    if row[j] == UNSEEN:
                        self._report_unseen(j, cells[j], unknown)
        return matrix

    def _encode_table(
        self, source: Source, positions: Sequence[int], unknown: str, threads: int
    ) -> Matrix:
        few = source.frame is not None and source.n_rows <= _FEW_ROWS
        whole = not few and self.all_numbers and positions == range(source.n_columns)
        if whole and (numbers := source.as_numbers()) is not None:
            return numbers
        width = len(self.features)
        plain = {j: positions[j] for j in self._plain_columns}
        stored = {} if self.levels or self.texts else sparse_columns(source, plain, width)
        matrix = MatrixBuilder(source.n_rows, width, float, stored)
        if few:
            done = self._copy_cells(matrix, source, positions, unknown)
        else:
            types = number_types(source, plain) if len(plain) > _FEW_COLUMNS else {}
            done = stored.keys() | (types.keys() - matrix.copy_numbers(source, plain, types))

        def read(j: int) -> Column:
            column = source.column(positions[j], category=j in self.levels)
            if unknown != "ignore" and isinstance(encoder := self._encoders[j], LevelEncoder):
                for level in encoder.unseen(column)[:1]:
                    self._report_unseen(j, level, unknown)
            return column

        return self.fill(matrix, (j for j in range(len(positions)) if j not in done), read, threads)

    def _copy_cells(
        self, matrix: MatrixBuilder, source: Source, positions: Sequence[int], unknown: str
    ) -> set[int]:
        """Copy the columns whose cells are plain values, and say which those were."""
        assert source.frame
        columns = [j for j, kind in enumerate(self.kinds) if kind in ("number", "category")]
        found = {}
        for j, cells in zip(
            columns,
            source.frame.cells([positions[j] for j in columns], category=bool(self.levels)),
            strict=True,
        ):
            if cells and _PLAIN_CELLS.issuperset(map(type, cells)):
                with suppress(ValueError):  # the whole column decides what is an error
                    values = list(map(self._cell_encoders[j], cells))
                    if unknown == "ignore" or j not in self.levels or UNSEEN not in values:
                        found[j] = values
        if found:
            matrix[list(found)] = np.array(list(found.values())).T
        return set(found)

    def _report_unseen(self, column: int, level: Any, unknown: str) -> None:
        message = (
            f"Column {self.label(column)} holds the category {level!r}, which training lacked."
        )
        if unknown == "error":
            raise ValueError(f'{message} handle_unknown="ignore" predicts such rows all the same.')
        warnings.warn(message, stacklevel=2)

    @cached_property
    def all_numbers(self) -> bool:
        return not self.origins and set(self.kinds) == {"number"}

    @cached_property
    def _plain_columns(self) -> list[int]:
        """Those whose numbers go into the matrix as they are."""
        return [j for j, x in enumerate(self.kinds) if x == "number" and j not in self.origins]

    @cached_property
    def _encoders(self) -> list[Encoder]:
        return [self._encoder(j) for j in range(len(self.kinds))]

    def _encoder(self, j: int) -> Encoder:
        kind, label = self.kinds[j], self.label(j)
        if expander := self.features.expander_of.get(j):
            return expander.encoder(label)
        if kind == "category":
            return LevelEncoder(label, self.levels[j], j in self.spellings)
        if kind == "number":
            return NumberEncoder(label, self.origins.get(j, 0))
        return TimeEncoder(label, kind, None)

    @cached_property
    def _cell_encoders(self) -> list[Callable[[Any], float]]:
        return [encoder.cell for encoder in self._encoders]

    @cached_property
    def _get_cells(self) -> Callable[[Mapping[Any, Any]], Sequence[Any]]:
        return itemgetter(*self.keys, self.keys[0])  # with one key alone it gives no tuple
