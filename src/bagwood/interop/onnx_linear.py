"""A blend's linear term and network as ONNX operators."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..data.arrays import Indices
from ..model.parts import Linear, Network
from .onnx_trees import FIRST_LEVEL

if TYPE_CHECKING:
    from .onnx_graph import Graph


def linear_term(graph: "Graph", linear: Linear, matrix: str, features: Indices) -> list[str]:
    """Values of shape (rows, width), whose sum it is. `features` gives places in the matrix."""
    terms = []
    if len(linear.feature):
        x = graph.apply("Gather", matrix, features[linear.feature].astype(np.int64), axis=1)
        # A category's ramp moves as its levels do, which the graph numbers from FIRST_LEVEL.
        shift = FIRST_LEVEL * np.isin(linear.feature, linear.category)
        low, high = linear.low + shift, linear.high + shift
        clipped = graph.apply("Min", graph.apply("Max", x, low), high)
        ramps = graph.apply("Div", graph.apply("Sub", clipped, low), linear.spans)
        ramps = graph.apply("Where", graph.apply("IsNaN", x), linear.fill, ramps)
        terms.append(graph.apply("MatMul", graph.apply("Sub", ramps, linear.mean), linear.slopes))
    if len(linear.category):
        x = graph.apply("Gather", matrix, features[linear.category].astype(np.int64), axis=1)
        place = graph.apply("Sub", x, FIRST_LEVEL - 1.0)
        place = graph.apply("Where", graph.apply("Greater", place, 0.0), place, 0.0)  # not NaN
        row = graph.apply("Add", graph.cast(place, np.int64), linear.level_start.astype(np.int64))
        effects = graph.apply("Gather", linear.level_effects, row)
        terms.append(graph.apply("ReduceSum", effects, np.ones(1, np.int64), keepdims=0))
    return terms


def network_term(graph: "Graph", network: Network, matrix: str, features: Indices) -> str:
    """A value of shape (rows, width). The bags' layers stand side by side, as one."""
    from scipy.linalg import block_diag

    def activate(inputs: list[str], layer: int) -> str:
        x: Any = network.biases[:, layer].ravel()
        for term in inputs:
            x = graph.apply("Add", x, term)
        gate = graph.apply("Add", graph.apply("Mul", x, 0.25), 0.5)
        return graph.apply("Mul", x, graph.apply("Min", graph.apply("Max", gate, 0.0), 1.0))

    first = activate(linear_term(graph, network.first, matrix, features), 0)
    second = activate([graph.apply("MatMul", first, block_diag(*network.middle))], 1)
    return graph.apply("MatMul", second, np.concatenate(network.last.swapaxes(1, 2)))
