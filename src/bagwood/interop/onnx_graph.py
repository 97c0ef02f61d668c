"""An ONNX graph, built one operator at a time."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .. import __version__

try:
    import onnx
    from onnx import helper, numpy_helper
except ImportError as error:
    raise ImportError("to_onnx needs the onnx package: pip install 'bagwood[onnx]'") from error

_OPSETS = {"": 21, "ai.onnx.ml": 5}
_IR_VERSION = 10  # the first with those opsets; onnx's default may be too new for a runtime


class Graph:
    """Values are known by their names."""

    def __init__(self, reserved: Iterable[str]) -> None:
        self._graph = onnx.GraphProto(name="bagwood")
        self._taken = {"", *reserved}

    def fresh(self, name: str) -> str:
        """This name, with underscores added if a column or an earlier value has it."""
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name

    def input(self, name: str, dtype: Any, width: int) -> str:
        self._graph.input.append(_describe(name, dtype, width))
        return name

    def output(self, name: str, value: str, dtype: Any, *width: int) -> None:
        name = self.fresh(name)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(_describe(name, dtype, *width))

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Inputs that are not names become constants, and arrays among the attributes tensors."""
        names = [x if isinstance(x, str) else self._constant(x) for x in inputs]
        result = self.fresh(f"{operator}_{len(self._taken)}")
        domain = "ai.onnx.ml" if operator in ("TreeEnsemble", "LabelEncoder") else ""
        node = self._graph.node.add(op_type=operator, input=names, output=[result], domain=domain)
        for key, value in attributes.items():
            if isinstance(value, list):  # make_attribute would look at the type of every item
                node.attribute.add(name=key, type=onnx.AttributeProto.INTS, ints=value)
            else:
                tensor = numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value
                node.attribute.append(helper.make_attribute(key, tensor))
        return result

    def cast(self, value: str, dtype: Any) -> str:
        return self.apply("Cast", value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def columns(self, value: str, first: int, end: int) -> str:
        return self.apply("Slice", value, *np.array([[first], [end], [1]], np.int64))

    def model(self) -> onnx.ModelProto:
        return helper.make_model(
            self._graph,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="bagwood",
            producer_version=__version__,
        )

    def _constant(self, value: Any) -> str:
        name = self.fresh(f"constant_{len(self._taken)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _describe(name: str, dtype: Any, *width: int) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, ["rows", *width])
