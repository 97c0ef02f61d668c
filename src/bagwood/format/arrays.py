"""An array as compressed blocks of integers, and the entry that describes them."""

import math
import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import integer, require, within
from ..engine.storing import NO_TABLE, distinct_words, join_planes, places_in
from .blocks import compress, decompress

Entry = dict[str, Any]

_DTYPES = re.compile(r"[<>|](b1|[iu][1248]|f[248]|[SU][1-9]\d{0,7}|[Mm]8\[([YMWDhms]|[mun]s)\])")
_LONGEST_TABLE = 2**31


def can_store(dtype: np.dtype[Any]) -> bool:
    return bool(_DTYPES.fullmatch(dtype.str))


def encode(array: NDArray[Any], blocks: list[bytes]) -> Entry:
    """Append the array's blocks, and return its entry."""
    entry: Entry = {"dtype": array.dtype.str, "shape": list(array.shape)}
    flat = np.require(array, array.dtype.newbyteorder("<"), ["C", "A"]).reshape(-1)
    words = np.packbits(flat) if flat.dtype == bool else flat.view(_word(flat.dtype))
    if flat.dtype.kind == "i":  # 0, -1, 1, -2 become 0, 1, 2, 3
        words = ((words << 1) ^ (words >> (8 * words.itemsize - 1))).view(f"<u{words.itemsize}")
    elif flat.dtype == float and len(words):
        table = distinct_words(words)
        if len(table) <= min(len(words) * 0.75, _LONGEST_TABLE):
            entry["table"] = _store(table, blocks)
            words = places_in(table, words)
    entry["words"] = _store(words, blocks)
    return entry


def blocks_of(entry: Entry) -> list[int]:
    return [k for key in ("table", "words") if key in entry for k in entry[key]["blocks"]]


def unpacked_size(entry: Entry) -> int:
    """The bytes that the array will take."""
    require(_DTYPES.fullmatch(entry["dtype"]), "an array has an unknown type")
    require(len(entry["shape"]) <= 8, "an array has too many dimensions")
    count = math.prod(integer(size, "an array's shape", 0, 2**62) for size in entry["shape"])
    return count * int(np.dtype(entry["dtype"]).itemsize)


def decode(entry: Entry, blocks: list[memoryview]) -> NDArray[Any]:
    dtype = np.dtype(entry["dtype"])
    count = math.prod(entry["shape"])
    word = _word(dtype)
    n_words = (count + 7) // 8 if dtype.kind == "b" else count * dtype.itemsize // word.itemsize
    require(entry["words"]["count"] == n_words, "an array has the wrong length")
    table = NO_TABLE
    if "table" in entry:
        integer(entry["table"]["count"], "the length of an array's table", 1, n_words)
        table = _words(entry["table"], word, blocks, NO_TABLE).astype(np.uint64, copy=False)
    words = _words(entry["words"], word, blocks, table)
    if dtype.kind == "b":
        words = np.unpackbits(words, count=count)
    elif dtype.kind == "U":
        within(words, "a character", 0, 0x10FFFF)
    return words.view(dtype.newbyteorder("<")).astype(dtype, copy=False).reshape(entry["shape"])


def _word(dtype: np.dtype[Any]) -> np.dtype[Any]:
    size = {"S": 1, "U": 4}.get(dtype.kind, dtype.itemsize)
    return np.dtype(f"<{'i' if dtype.kind == 'i' else 'u'}{size}")


def _store(words: NDArray[Any], blocks: list[bytes]) -> Entry:
    """One block for each byte that the largest word needs: like bytes compress better together."""
    if steps := bool((words[1:] >= words[:-1]).all()):
        words = np.diff(words, prepend=words.dtype.type(0))
    width = max((int(words.max(initial=0)).bit_length() + 7) // 8, 1)
    plane = np.empty(len(words), np.uint8)
    for byte in range(width):
        np.right_shift(words, 8 * byte, out=plane, casting="unsafe")
        blocks.append(compress(plane))
    numbers = list(range(len(blocks) - width, len(blocks)))
    return {"count": len(words), "steps": steps, "blocks": numbers}


def _words(
    part: Entry, word: np.dtype[Any], blocks: list[memoryview], table: NDArray[np.uint64]
) -> NDArray[Any]:
    count = integer(part["count"], "an array's length", 0, 2**62)
    require(1 <= len(part["blocks"]) <= word.itemsize, "an array has the wrong number of blocks")
    planes = decompress([blocks[k] for k in part["blocks"]], count)
    if len(table) == 1 and table[0] == 0:  # as in pure leaves; untouched zeros take no memory
        return np.zeros(count, word)
    return join_planes(planes, bool(part["steps"]), table, word)
