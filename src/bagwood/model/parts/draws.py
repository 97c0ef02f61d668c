"""What the members of a bagged ensemble drew, as the rules that draw it again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self, cast

import numpy as np
from numpy.typing import NDArray

from ... import limits
from ...checks import LARGEST_SEED, State, array, integer, require, within
from ...data.arrays import Indices
from ...data.schema import Schema
from ...engine.bags import Bags, PickedBags
from ...engine.random_trees import Subsamples
from ..learners import Members
from ..training import Fingerprint
from .part import Part


@dataclass(frozen=True)
class ColumnDraw:
    """Bagging's subsets of the columns."""

    seed: int
    n_columns: int
    size: int
    replace: bool

    def draw(self, members: range) -> NDArray[np.uint32]:
        """(members, size), each row ascending. Columns are drawn just as rows are."""
        bags = Bags(
            self.seed ^ 2**63, self.n_columns, self.replace, (self.n_columns,), (self.size,)
        )
        return np.array([bags.rows(t) for t in members], np.uint32)


Origin = tuple["Draws", int]
"""The draws of the fit that made a member, and the member's number in that fit."""


@dataclass(frozen=True, eq=False, repr=False)
class Draws(Part):
    key = "bagging"

    seed: int
    column_draw: ColumnDraw | None = None
    # Both are None where members were drawn from different rows, or by another library.
    bags: Bags | None = None
    fingerprint: Fingerprint | None = None
    origins: tuple[Origin, ...] = ()  # by member, unless they are 0, 1, 2 and so on of one fit
    subsamples: Subsamples | None = None  # in place of `bags`, for completely random trees

    @classmethod
    def gather(cls, origins: Sequence[Origin]) -> "Draws":
        """Of members from any fits, in any order."""
        first = origins[0][0]
        if all(draws is first and number == t for t, (draws, number) in enumerate(origins)):
            return first
        # A seed of its own keeps a warm start from making one of these members again.
        seeds = [number for draws, number in origins for number in (draws.seed, number)]
        seed = int(np.random.SeedSequence(seeds).generate_state(1, np.uint64)[0])
        return cls._of(seed, first.column_draw, tuple(origins))

    @classmethod
    def _of(cls, seed: int, draw: ColumnDraw | None, origins: tuple[Origin, ...]) -> Self:
        draw = draw and replace(draw, seed=seed)
        first, fits = origins[0][0], {draws for draws, _ in origins}
        if not first.bags or not all(first._has_rows_of(draws) for draws in fits):
            return cls(seed, draw, origins=origins)
        picks = tuple((cast(Bags, draws.bags), number) for draws, number in origins)
        return cls(seed, draw, PickedBags.of(seed, picks), first.fingerprint, origins)

    def _has_rows_of(self, other: "Draws") -> bool:
        return bool(
            self.bags
            and other.bags
            and self.fingerprint
            and other.fingerprint
            and self.fingerprint.difference(other.fingerprint, Schema(None, ())) is None
            and np.array_equal(self.bags.unit_of_row, other.bags.unit_of_row)  # type: ignore[arg-type]
        )

    def origin(self, t: int) -> Origin:
        return self.origins[t] if self.origins else (self, t)

    def rows(self, t: int) -> Indices | None:
        """Member t's bag, among the rows of the fit that made it."""
        draws, number = self.origin(t)
        bags = draws.bags or draws.subsamples
        return bags.rows(number) if bags else None

    def columns(self, t: int) -> NDArray[np.uint32] | None:
        """Member t's columns, unless it has all."""
        draws, number = self.origin(t)
        return draws.column_draw.draw(range(number, number + 1))[0] if draws.column_draw else None

    def pack(self) -> State:
        data, draw = self.fingerprint, self.column_draw
        if self.origins:
            fits = {draws: k for k, draws in enumerate(dict.fromkeys(x for x, _ in self.origins))}
            return Draws(self.seed, draw).pack() | {
                "fits": [draws.pack() for draws in fits],
                "members": np.array([(fits[x], number) for x, number in self.origins], np.uint32),
            }
        return {
            "seed": self.seed,
            "bags": self.bags and _pack_bags(self.bags),
            "fingerprint": data
            and {"columns": data.columns, "targets": data.targets, "weights": data.weights},
            "column_draw": draw and {"size": draw.size, "replace": draw.replace},
        } | ({"subsamples": _pack_subsamples(self.subsamples)} if self.subsamples else {})

    @classmethod
    def unpack(cls, state: State, schema: Schema, members: Members) -> Self:
        seed, n_columns = integer(state["seed"], "the seed", 0, LARGEST_SEED), len(schema.kinds)
        if (draw := state["column_draw"]) is not None:
            size = integer(draw["size"], "the draw of columns", 1, n_columns)
            draw = ColumnDraw(seed, n_columns, size, bool(draw["replace"]))
        if "fits" in state:
            require(not any("fits" in x for x in state["fits"]), "a fit is itself merged")
            fits = [cls.unpack(x, schema, members) for x in state["fits"]]
            pairs = array(state["members"], "members", np.uint32, len(members), 2).tolist()
            return cls._of(seed, draw, tuple((fits[k], number) for k, number in pairs))
        if "subsamples" in state:
            return cls(seed, draw, subsamples=_unpack_subsamples(state["subsamples"], seed))
        if state["bags"] is None:
            return cls(seed, draw)
        bags, data = _unpack_bags(state["bags"], seed), state["fingerprint"]
        fingerprint = Fingerprint(
            bags.n_rows,
            array(data["columns"], "the fingerprint", np.uint64, None),
            integer(data["targets"], "the fingerprint", 0, LARGEST_SEED),
            integer(data["weights"], "the fingerprint", 0, LARGEST_SEED),
        )
        return cls(seed, draw, bags, fingerprint)


def _pack_subsamples(bags: Subsamples) -> State:
    return {name: getattr(bags, name) for name in ("n_rows", "size", "replace", "weights")}


def _unpack_subsamples(state: State, seed: int) -> Subsamples:
    n_rows = n_present = integer(state["n_rows"], "n_rows", 1, limits.ROWS)
    if (weights := state["weights"]) is not None:
        weights = array(weights, "weights", float, n_rows)
        n_present = len(within(weights[weights != 0], "weights", 1e-200, 1e200))
    size = integer(state["size"], "the size of a bag", 1, n_present)
    return Subsamples(seed, n_rows, size, bool(state["replace"]), weights)


def _pack_bags(bags: Bags) -> State:
    return {
        "n_rows": bags.n_rows,
        "replace": bags.replace,
        "stratum_sizes": list(bags.stratum_sizes),
        "stratum_draws": list(bags.stratum_draws),
        "units": bags.units,
        "unit_of_row": bags.unit_of_row,
        "weights": bags.unit_weights,
        "holds_out": bags.holds_out,
    }


def _unpack_bags(state: State, seed: int) -> Bags:
    n_rows = integer(state["n_rows"], "n_rows", 1, limits.ROWS)
    replaces = bool(state["replace"])
    sizes = tuple(integer(size, "a stratum", 1, n_rows) for size in state["stratum_sizes"])
    n_units = integer(sum(sizes), "the number of units", 1, n_rows)
    draws = tuple(
        integer(count, "a stratum's draws", 1, limits.ROWS if replaces else size)
        for size, count in zip(sizes, state["stratum_draws"], strict=True)
    )
    most = limits.draws(n_units) + len(sizes)  # one each, at the least
    integer(sum(draws), "the number of draws", 1, most)

    def indices(name: str, length: int) -> NDArray[np.uint32] | None:
        if state[name] is None:
            return None
        return within(array(state[name], name, np.uint32, length), name, 0, n_rows - 1)

    units = indices("units", n_units)
    require(units is None or np.diff(np.sort(units)).all(), "a unit repeats")
    if (weights := state["weights"]) is not None:
        require(replaces, "bags without replacement have weights")
        weights = within(array(weights, "weights", float, n_units), "weights", 1e-200, 1e200)
    groups = indices("unit_of_row", n_rows)
    return Bags(
        seed, n_rows, replaces, sizes, draws, units, groups, weights, bool(state["holds_out"])
    )
