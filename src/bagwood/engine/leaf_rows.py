"""The training rows from which leaves are filled."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..data.arrays import Floats, Indices
from .bags import Bags
from .batches import batches


@dataclass(frozen=True, eq=False, repr=False)
class LeafRows:
    """For consecutive trees: the rows of each one's bag, those that it left out, or any others."""

    members: range  # the trees' numbers, by which their bags are drawn
    # For a slice of the trees, (trees, rows): each row's leaf, or -1 if it is not among the rows.
    find_leaves: Callable[[slice], NDArray[np.int32]]
    targets: Floats
    weights: Floats | None
    bags: Bags
    threads: int

    def batches(self) -> Iterator[tuple[slice, NDArray[np.int32]]]:
        """A few trees at a time, with their rows' leaves."""
        for batch in batches(len(self.members), len(self.targets), least=self.threads):
            yield batch, self.find_leaves(batch)

    def by_tree(self) -> Iterator[tuple[int, Indices, NDArray[np.int32]]]:
        """Each tree's place among the trees, its rows, and their leaves."""
        for batch, found in self.batches():
            for t, leaves in enumerate(found, batch.start):
                rows = np.flatnonzero(leaves >= 0)
                yield t, rows, leaves[rows]
