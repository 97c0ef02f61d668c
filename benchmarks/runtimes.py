"""Prediction engines, given the very trees that bagwood grows from the same seed."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.data import Data
from benchmarks.libraries import Bagwood


class Runtime(Bagwood):
    """Fits our forest and converts it, so only its prediction times mean anything."""

    def verify(self, test: Data, predicted: NDArray[Any]) -> None:
        expected = Bagwood.predict(self, test.X)
        gap = np.abs(predicted.reshape(expected.shape) - expected).max()
        if not gap <= 1e-5 * np.abs(expected).max():  # the runtimes add in float32
            raise RuntimeError(f"predictions differ from bagwood's by up to {gap:.3g}")


class OnnxRuntime(Runtime):
    """onnxruntime, on the model that `bagwood.to_onnx` writes."""

    package = "onnxruntime"

    def fit(self) -> None:
        import onnxruntime

        import bagwood

        super().fit()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.settings.threads
        graph = bagwood.to_onnx(self.model).SerializeToString()
        self.session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self.input = self.session.get_inputs()[0]
        self.outputs = [self.session.get_outputs()[-1].name]  # probabilities follow labels

    def prepare(self, X: Any) -> Any:
        wants_double = hasattr(self, "input") and self.input.type == "tensor(double)"
        return X.astype(np.float64) if wants_double else X

    def predict(self, X: Any) -> NDArray[Any]:
        return self.session.run(self.outputs, {self.input.name: X})[0]


class Tl2cgen(Runtime):
    """TL2cgen, which turns the trees into C and compiles them."""

    package = "tl2cgen"

    def fit(self) -> None:
        import tl2cgen

        super().fit()
        threads = self.settings.threads
        with TemporaryDirectory() as folder:
            library = Path(folder, "forest.so")
            model = to_treelite(self.model, self.train.n_classes)
            tl2cgen.export_lib(model, "gcc", library, {"parallel_comp": 4 * threads})
            self.predictor = tl2cgen.Predictor(library, nthread=threads)
        self.matrix = tl2cgen.DMatrix

    def predict(self, X: Any) -> NDArray[Any]:
        return self.predictor.predict(self.matrix(X)).reshape(len(X), -1)


def to_treelite(forest: Any, n_classes: int) -> Any:
    """Build a float32 Treelite model from the `tree_` arrays of a forest with no missing values."""
    from treelite.model_builder import Metadata, ModelBuilder, PostProcessorFunc, TreeAnnotation

    width, trees = max(n_classes, 1), len(forest.estimators_)
    task = "kMultiClf" if n_classes else "kRegressor"
    builder = ModelBuilder(
        threshold_type="float32",
        leaf_output_type="float32",
        metadata=Metadata(forest.n_features_in_, task, True, 1, [width], (1, width)),
        tree_annotation=TreeAnnotation(trees, [0] * trees, [-1 if n_classes else 0] * trees),
        postprocessor=PostProcessorFunc("identity_multiclass" if n_classes else "identity"),
        base_scores=[0.0] * width,
    )
    for member in forest.estimators_:
        tree = member.tree_
        # Rounded down, a threshold parts float32 values just as it did in float64.
        nearest = tree.threshold.astype(np.float32)
        thresholds = np.where(nearest > tree.threshold, np.nextafter(nearest, -np.inf), nearest)
        arrays = tree.feature, thresholds, tree.children_left, tree.children_right, tree.value[:, 0]
        builder.start_tree()
        for node, fields in enumerate(zip(*(array.tolist() for array in arrays), strict=True)):
            column, threshold, left, right, value = fields
            builder.start_node(node)
            if left < 0:
                builder.leaf(value if n_classes else value[0])
            else:
                builder.numerical_test(
                    column,
                    threshold,
                    default_left=True,
                    opname="<=",
                    left_child_key=left,
                    right_child_key=right,
                )
            builder.end_node()
        builder.end_tree()
    return builder.commit()
