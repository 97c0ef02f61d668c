"""Lazy predictions, partition by partition. The model is one node of the graph."""

import sys
from copy import copy
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.delayed import Delayed
from dask.utils import parse_bytes
from scipy import sparse

from ..data.raw import as_given, take_rows
from ..data.tables import Source, count_rows
from ..engine.threads import threads_of_task
from ..estimators.base import Model, fitted_of
from ..estimators.standalone import refuse_transformer
from ..tasks import Task
from .cluster import check_versions, current_client
from .partitions import is_frame, split_rows
from .payload import Payload, upload

ROWS_PER_CHUNK = 100_000  # of an X that is in memory


def predict(model: Any, X: Any) -> Any:
    """Predict a class or a value for each row, lazily. Each worker fetches the model once.

    Parameters
    ----------
    model : any fitted bagwood estimator
    X : Dask frame or array of shape (n_rows, n_features)
        A frame or array in memory is cut into chunks.

    Returns
    -------
    Dask series or array of shape (n_rows,)
        For a Dask frame, a series with its index and partitions; otherwise an array. With several
        outputs, a frame or array of shape (n_rows, n_outputs).
    """
    task = _task_of(model, "predict")
    example = task.decide(np.zeros((1, task.width)))
    return _lazily(_share(model), _check_columns(model, X), "predict", None, example, None)


def predict_proba(model: Any, X: Any) -> Any:
    """Predict each class's probability for each row, lazily. Each worker fetches the model once.

    Parameters
    ----------
    model : any fitted bagwood classifier
    X : Dask frame or array of shape (n_rows, n_features)
        A frame or array in memory is cut into chunks.

    Returns
    -------
    Dask frame or array of shape (n_rows, n_classes), or a list with one for each output
        For a Dask frame, a frame with its index and partitions, whose columns are `classes_`.
        Its `to_parquet` writes their names as text.
    """
    classes = _task_of(model, "predict_proba").classes
    shared, X, several = _share(model), _check_columns(model, X), len(classes) > 1
    answers = []
    for k, labels in enumerate(classes):
        example = np.zeros((1, len(labels)))
        answers.append(_lazily(shared, X, "predict_proba", k if several else None, example, labels))
    return answers if several else answers[0]


def _task_of(model: Any, method: str) -> Task:
    refuse_transformer(model, method)
    if not isinstance(model, Model):
        raise TypeError(f"Expected a fitted bagwood estimator, not {type(model).__name__}.")
    if not hasattr(model, method):
        raise TypeError(f"{type(model).__name__} has no {method}.")
    return fitted_of(model).task


def _check_columns(model: Model, X: Any) -> Any:
    """Name a missing column now. Of a frame, keep just those needed, so that no other is read."""
    schema = fitted_of(model).schema
    if schema.kinds and is_frame(X) and X.ndim == 2:
        positions = schema.match(Source(X._meta_nonempty), type(model).__name__, warn=False)
        return X[[X.columns[j] for j in positions]]
    if schema.kinds and isinstance(X, da.Array):
        schema.match(Source(np.zeros((1, *X.shape[1:]))), type(model).__name__, warn=False)
    return X


def on_one_thread(model: Model) -> Model:
    """A snapshot of the model for a task: Dask runs one on each thread."""
    snapshot = copy(model)
    snapshot.__dict__["n_jobs"] = 1
    return snapshot


def with_threads_of_task(snapshot: Model) -> Model:
    """The snapshot, taking up any threads that its worker has no other task for."""
    if (threads := threads_of_task() or 1) > 1:
        snapshot = copy(snapshot)
        snapshot.__dict__["n_jobs"] = threads
    return snapshot


def _share(model: Model) -> Delayed:
    payload = Payload(on_one_thread(model))
    if (client := current_client()) is not None and not client.asynchronous:
        check_versions(client)
        large = parse_bytes(dask.config.get("distributed.admin.large-graph-warning-threshold"))
        if sys.getsizeof(payload) > large / 2:  # too large to travel with every computation
            return dask.delayed(upload(client, payload))
    return dask.delayed(payload, traverse=False)


def _lazily(
    model: Delayed, X: Any, method: str, output: int | None, example: Any, columns: Any
) -> Any:
    """`example` is one row of the answer, and `columns` names its columns in a frame."""
    if is_frame(X):
        import pandas as pd

        from .frames import LabelledFrame

        if example.ndim == 1:
            meta = pd.Series(example, name="prediction").iloc[:0]
        else:
            meta = pd.DataFrame(example, columns=columns).iloc[:0]
        meta.index = X._meta.index
        answer = X.map_partitions(_answer_frame, model, method, output, Payload(meta), meta=meta)
        return answer if example.ndim == 1 else LabelledFrame(answer.expr)

    if dask.is_dask_collection(X):
        parts, lengths = split_rows(X), X.chunks[0]
    else:
        X = X.tocsr() if sparse.issparse(X) else as_given(X)
        starts = range(0, max(count_rows(X), 1), ROWS_PER_CHUNK)
        chunks = [take_rows(X, slice(first, first + ROWS_PER_CHUNK)) for first in starts]
        parts = [dask.delayed(Payload(chunk), traverse=False) for chunk in chunks]
        lengths = list(map(count_rows, chunks))
    empty = example[:0]
    answers = [dask.delayed(_answer)(part, model, method, output, empty) for part in parts]
    return da.concatenate(
        [
            da.from_delayed(answer, (n_rows, *empty.shape[1:]), meta=empty)
            for answer, n_rows in zip(answers, lengths, strict=True)
        ]
    )


def _answer(rows: Any, model: Payload[Model], method: str, output: int | None, empty: Any) -> Any:
    rows = rows.content if isinstance(rows, Payload) else rows
    if count_rows(rows) == 0:
        return empty
    answer = getattr(with_threads_of_task(model.content), method)(rows)
    return answer if output is None else answer[output]


def _answer_frame(
    rows: Any, model: Payload[Model], method: str, output: int | None, meta: Payload[Any]
) -> Any:
    from .objects import restore_objects

    like = meta.content
    if rows.ndim == 2:
        rows = restore_objects(rows, fitted_of(model.content).schema)
    values = _answer(rows, model, method, output, like.to_numpy())
    if like.ndim == 1:
        return type(like)(values, index=rows.index, name=like.name, dtype=like.dtype)
    return type(like)(values, index=rows.index, columns=like.columns).astype(like.dtypes)
