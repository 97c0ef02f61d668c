"""Payloads arrive as they left."""

import datetime
import pickle

import numpy as np
import polars as pl
from distributed.protocol import dumps, loads, to_serialize
from polars.testing import assert_frame_equal, assert_series_equal

from bagwood.dask.payload import Payload


def test_arrays_arrive_aligned_and_writable():
    array, buffers = np.arange(60.0).reshape(6, 10).T, []
    head = pickle.dumps(Payload(array), 5, buffer_callback=buffers.append)
    as_from_a_socket = [memoryview(b"." + bytes(buffer))[1:] for buffer in buffers]
    arrived = pickle.loads(head, buffers=as_from_a_socket).content
    np.testing.assert_array_equal(arrived, array)
    assert arrived.flags.aligned and arrived.flags.writeable


def test_a_large_array_is_not_copied_on_arrival():
    array = np.arange(2.0**18)
    frames = [bytearray(x) for x in dumps(to_serialize(Payload(array)))]
    arrived = loads(frames).content
    np.testing.assert_array_equal(arrived, array)
    assert np.shares_memory(arrived, np.frombuffer(frames[-1], np.uint8))


def test_polars_data_travels_without_its_own_pickling(monkeypatch):
    monkeypatch.delattr(pl.DataFrame, "serialize")
    monkeypatch.setattr(pl.Series, "__getstate__", None)
    frame = pl.DataFrame(
        {
            "text": ["a", None],
            "number": [1, None],
            "day": [datetime.date(2024, 1, 2), None],
            "size": pl.Series(["S", "L"], dtype=pl.Enum(["S", "M", "L"])),
        }
    )
    whole, columns = pickle.loads(pickle.dumps(Payload((frame, list(frame))))).content
    assert_frame_equal(whole, frame)
    for arrived, column in zip(columns, frame, strict=True):
        assert_series_equal(arrived, column)
