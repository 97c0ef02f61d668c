"""The words of an array in formats 1 to 3, which had a zlib stream for each byte of them."""

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import State, require


def inflate(
    part: State, word: np.dtype[Any], blocks: list[memoryview], table: NDArray[Any]
) -> NDArray[Any]:
    count, stored = part["count"], np.dtype("<i8" if len(table) else f"<u{word.itemsize}")
    require(1 <= len(part["blocks"]) <= stored.itemsize, "an array has the wrong number of blocks")
    # Deflate shrinks nothing by more than 1,032 times, so a false count claims no memory.
    require(all(count <= 1032 * len(blocks[k]) for k in part["blocks"]), "a block is too short")
    planes = np.zeros((count, stored.itemsize), np.uint8)
    for byte, k in enumerate(part["blocks"]):
        decompressor = zlib.decompressobj()
        try:
            plane = decompressor.decompress(blocks[k], count + 1)
        except zlib.error as error:
            raise ValueError("a block cannot be unpacked") from error
        require(len(plane) == count and decompressor.eof, "a block has the wrong length")
        planes[:, byte] = np.frombuffer(plane, np.uint8)
    words = planes.view(stored).reshape(-1)
    if part["steps"]:
        words = np.cumsum(words, dtype=stored)
    if len(table):
        words = table.take(words)
    if word.kind == "i":
        words = (words >> 1) ^ -(words & 1)
    return words.astype(word, copy=False)
