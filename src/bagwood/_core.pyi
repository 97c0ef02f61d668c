from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

_F64 = NDArray[np.float64]
_I32 = NDArray[np.int32]
_I64 = NDArray[np.int64]
_U8 = NDArray[np.uint8]
_U32 = NDArray[np.uint32]

class InfiniteValue(ValueError): ...

class Criterion(Enum):
    gini = 0
    entropy = 1
    squared_error = 2
    absolute_error = 3
    poisson = 4

class Method(Enum):
    fastest = 0
    scan = 1
    lanes = 2
    histogram = 3
    sparse = 4
    random_cuts = 5
    two_rows = 6

class Matrix:
    @overload
    def __init__(self, x: NDArray[Any]) -> None: ...
    @overload
    def __init__(
        self, values: NDArray[Any], column_of: _I32, row_start: _I64, columns: int
    ) -> None: ...
    def add_digests(self, digests: NDArray[np.uint64], threads: int) -> None: ...

class Settings:
    def __init__(
        self,
        *,
        criterion: Criterion,
        max_features: int,
        max_depth: int,
        max_leaves: int,
        min_split_rows: int,
        min_leaf_rows: int,
        min_split_weight: float,
        min_leaf_share: float,
        min_impurity_decrease: float,
        random_cuts: bool,
        shuffle_levels: bool,
        balance_classes: bool,
        monotonic: Sequence[int],
        method: Method,
        parameters: Sequence[float] = (),
    ) -> None: ...

class Team:
    def end(self) -> None: ...

class Table:
    def __init__(
        self, matrix: Matrix, n_levels: Sequence[int], for_random_cuts: bool, threads: int
    ) -> None: ...
    def route(self, trees: Trees, out: _F64, threads: int, team: Team | None) -> None: ...

class Bags:
    def __init__(
        self,
        seed: int,
        n_rows: int,
        replace: bool,
        units: _U32,
        stratum_sizes: _U32,
        stratum_draws: _U32,
        unit_of_row: _U32,
        unit_weights: _F64,
        holds_out: bool,
    ) -> None: ...
    def counts(self, member: int, out: _U32) -> None: ...
    def masks(self, first: int, out: _U8, threads: int) -> None: ...

class Trees:
    def __init__(
        self,
        nodes: _U8,
        node_start: _I64,
        depth: _U32,
        values: _F64,
        value_start: _I64,
        scalar: bool,
        n_levels: _U32,
        level_order: _I32,
    ) -> None: ...
    def add_values(
        self, matrix: Matrix, sums: _F64, threads: int, masks: _U8 | None, tree_weights: _F64 | None
    ) -> None: ...
    def find_means(self, rows: object, means: _F64, tree_weights: _F64 | None) -> bool: ...
    def find_values(self, matrix: Matrix, values: _F64, threads: int) -> None: ...
    def find_medians(self, matrix: Matrix, weights: _F64, medians: _F64, threads: int) -> None: ...
    def find_leaves(
        self, matrix: Matrix, leaves: _I32, threads: int, masks: _U8 | None
    ) -> None: ...

class Subsamples:
    def __init__(self, seed: int, n_rows: int, size: int, replace: bool, weights: _F64) -> None: ...
    def rows(self, member: int, out: _U32) -> None: ...

class FoldedRows:
    def __init__(self, y: _F64, weights: _F64, fold: _U8, width: int, classifies: bool) -> None: ...

FEW_LEVELS: int

def number_texts(stream: object, codes: _I64) -> list[str]: ...
def number_objects(items: list[Any], codes: _I64) -> list[Any]: ...
def has_avx2() -> bool: ...
def mark_wrong(predicted: _F64, classes: _F64, weights: _F64) -> float: ...
def reweigh(weights: _F64, factors: _F64, least_factor: float) -> None: ...
def count_draws(
    weights: _F64, chances: _F64, counts: _I64, threads: int, team: Team | None
) -> None: ...
def grow(
    table: Table,
    y: _F64,
    width: int,
    weights: _F64 | None,
    settings: Settings,
    seed: int,
    first: int,
    count: int,
    bags: Bags | None,
    columns: _U32 | None,
    threads: int,
    progress: Callable[[int], None] | None,
    searches: dict[Method, int] | None = None,
    team: Team | None = None,
) -> dict[str, NDArray[Any]]: ...
def grow_at_random(
    matrix: Matrix,
    transposed: Matrix | None,
    n_levels: _U32,
    bags: Subsamples,
    settings: Settings,
    weighs_nodes: bool,
    first: int,
    count: int,
    allowed: _U8 | None,
    threads: int,
    progress: Callable[[int], None] | None,
) -> dict[str, NDArray[Any]]: ...
def out_of_fold_places(
    table: Table,
    y: _F64,
    width: int,
    weights: _F64 | None,
    settings: Settings,
    seed: int,
    member: int,
    bags: Bags | None,
) -> dict[int, _I32]: ...
def boost(
    table: Table,
    data: FoldedRows,
    settings: Settings,
    rate: float,
    row_share: float,
    seed: int,
    first: int,
    count: int,
    scores: _F64,
    losses: _F64,
    threads: int,
) -> dict[str, NDArray[Any]]: ...
def fit_linear(
    values: _F64,
    terms: _U32,
    data: FoldedRows,
    l2: float,
    coefficients: _F64,
    losses: _F64,
    threads: int,
) -> None: ...
def find_medians(values: _F64, weights: _F64, medians: _F64, threads: int) -> None: ...
def raise_two(powers: _F64) -> None: ...
def sum_upwards(nodes: _U8, sums: _F64) -> None: ...
def find_depths(nodes: _U8, depths: _U32) -> None: ...
def sort_targets_by_leaf(
    leaves: _I32,
    node_start: _I64,
    node_first: _I64,
    bags: Bags,
    first_member: int,
    order: _U32,
    rank_of_row: _U32,
    weights: _F64 | None,
    ranks: _U32,
    shares: _F64,
    threads: int,
) -> None: ...
def find_quantiles(
    leaves: _I32,
    node_start: _I64,
    node_first: _I64,
    ranks: _U32,
    shares: _F64,
    levels: _F64,
    quantiles: _I64,
    threads: int,
) -> None: ...
def find_steps(
    leaves: _I32,
    node_start: _I64,
    bags: Bags,
    first_member: int,
    latest_first: _U32,
    keys: _U32,
    weights: _F64 | None,
    step_count: _U32,
    threads: int,
) -> tuple[_U32, _F64]: ...
def mean_curves(
    leaves: _I32,
    node_start: _I64,
    step_start: _I64,
    time_of: _U32,
    hazards: _F64,
    place_of_time: _U32,
    survival: bool,
    curves: _F64,
    threads: int,
) -> None: ...
def count_pairs(
    keys: _U32, risk_ranks: _U32, weights: _F64, comparable: _F64, concordant: _F64
) -> None: ...
def leave_one_out_means(
    parent: _I64, by_node: _F64, leaf: _I32, unit: _I64, by_row: _F64, nodes: _I64, means: _F64
) -> None: ...
def explain(
    trees: Trees,
    tree_weights: _F64,
    column_of: _U32,
    matrix: Matrix,
    outputs: _U32,
    values: _F64,
    threads: int,
    node_weights: _F64,
    base_values: _F64,
) -> None: ...
def explain_against(
    trees: Trees,
    tree_weights: _F64,
    column_of: _U32,
    matrix: Matrix,
    outputs: _U32,
    values: _F64,
    threads: int,
    background: Matrix,
) -> None: ...
def add_dependence(
    trees: Trees,
    tree_weights: _F64,
    matrix: Matrix,
    sums: _F64,
    threads: int,
    features: _U32,
    values: _F64,
    ascending: bool,
    features2: _U32,
    values2: _F64,
    ascending2: bool,
) -> None: ...
def add_oob_losses(
    trees: Trees,
    matrix: Matrix,
    masks: _U8,
    targets: _F64,
    weights: _F64,
    scale: float,
    sums: _F64,
    counts: _I64,
    first: _I64,
    losses: _F64,
    threads: int,
) -> None: ...
def find_permuted_leaves(
    trees: Trees, tree: int, matrix: Matrix, leaves: _U32
) -> dict[int, _U32]: ...
def find_nearest(cell_of: _U32, rows: _I64, shared: _U32, threads: int) -> None: ...
def sum_squared_proximities(cell_of: _U32, sums: _F64, threads: int) -> None: ...
