"""An array as compressed blocks of narrow unsigned integers, and the entry that describes them."""

import math
import re
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..checks import integer, require, within

Entry = dict[str, Any]

_DTYPES = re.compile(r"[<>|](b1|[iu][1248]|f[248]|[SU][1-9]\d{0,7}|[Mm]8\[([YMWDhms]|[mun]s)\])")


def can_store(dtype: np.dtype[Any]) -> bool:
    return bool(_DTYPES.fullmatch(dtype.str))


def encode(array: NDArray[Any], blocks: list[bytes]) -> Entry:
    """Append the array's blocks, and return its entry."""
    entry: Entry = {"dtype": array.dtype.str, "shape": list(array.shape)}
    flat = np.ascontiguousarray(array, array.dtype.newbyteorder("<")).reshape(-1)
    words = np.packbits(flat) if flat.dtype == bool else flat.view(_word(flat.dtype))
    if flat.dtype.kind == "i":  # 0, -1, 1, -2 become 0, 1, 2, 3
        words = ((flat << 1) ^ (flat >> (8 * flat.itemsize - 1))).view(words.dtype)
    elif flat.dtype.kind == "f" and len(words):
        ordered = np.sort(words)
        table = ordered[np.append(True, ordered[1:] != ordered[:-1])]
        if len(table) <= len(words) * 0.75:
            entry["table"] = _deflate(table, blocks)
            words = np.searchsorted(table, words).view(np.uintp)
    entry["words"] = _deflate(words, blocks)
    return entry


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
    if "table" in entry:
        require(entry["table"]["count"] <= n_words, "an array's table is too long")
        table = _inflate(entry["table"], word, blocks)
        words = table.take(_inflate(entry["words"], np.dtype("<i8"), blocks))
    else:
        words = _inflate(entry["words"], word, blocks)
    if dtype.kind == "b":
        words = np.unpackbits(words, count=count)
    elif dtype.kind == "i":
        words = (words >> 1) ^ -(words & 1)
    elif dtype.kind == "U":
        within(words, "a character", 0, 0x10FFFF)
    flat = words.astype(word, copy=False).view(dtype.newbyteorder("<"))
    return flat.astype(dtype, copy=False).reshape(entry["shape"])


def _word(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"<u{ {'S': 1, 'U': 4}.get(dtype.kind, dtype.itemsize) }")


def _deflate(words: NDArray[Any], blocks: list[bytes]) -> Entry:
    """One block for each byte that the largest word needs: like bytes compress better together."""
    if steps := bool((words[1:] >= words[:-1]).all()):
        words = np.diff(words, prepend=words.dtype.type(0))
    width = max((int(words.max(initial=0)).bit_length() + 7) // 8, 1)
    planes = words.astype(_word(words.dtype), copy=False).view(np.uint8).reshape(-1, words.itemsize)
    for plane in planes.T[:width]:
        # Trees have runs and common values but few repeated phrases, so none are looked for.
        compressor = zlib.compressobj(strategy=zlib.Z_RLE)
        blocks.append(compressor.compress(plane.tobytes()) + compressor.flush())
    numbers = list(range(len(blocks) - width, len(blocks)))
    return {"count": len(words), "steps": steps, "blocks": numbers}


def _inflate(part: Entry, word: np.dtype[Any], blocks: list[memoryview]) -> NDArray[Any]:
    count = integer(part["count"], "an array's length", 0, 2**62)
    require(1 <= len(part["blocks"]) <= word.itemsize, "an array has the wrong number of blocks")
    # Deflate shrinks nothing by more than 1,032 times, so a false count claims no memory.
    require(all(count <= 1032 * len(blocks[k]) for k in part["blocks"]), "a block is too short")
    planes = np.zeros((count, word.itemsize), np.uint8)
    for byte, k in enumerate(part["blocks"]):
        decompressor = zlib.decompressobj()
        try:
            plane = decompressor.decompress(blocks[k], count + 1)
        except zlib.error as error:
            raise ValueError("a block cannot be unpacked") from error
        require(len(plane) == count and decompressor.eof, "a block has the wrong length")
        planes[:, byte] = np.frombuffer(plane, np.uint8)
    words = planes.view(word).reshape(-1)
    return np.cumsum(words, dtype=word) if part["steps"] else words
