"""Compressed bytes. A block is a Zstandard frame, or before format 4 a zlib stream."""

import zlib

import numpy as np
import zstandard
from numpy.typing import NDArray

from ..checks import require

# Trees have runs and common values but few repeated phrases, so little time goes to finding any.
# A small window gives each stretch of the bytes a code of its own.
_SETTINGS = zstandard.ZstdCompressionParameters.from_level(
    1, min_match=7, hash_log=6, window_log=15
)
_GREATEST_RATIO = 2**15  # Zstandard takes at least 4 bytes for 128 KiB, and zlib takes more


def compress(plane: NDArray[np.uint8]) -> bytes:
    return zstandard.ZstdCompressor(compression_params=_SETTINGS).compress(plane.data)


def decompress(blocks: list[memoryview], count: int) -> NDArray[np.uint8]:
    """(blocks, count) bytes. A count that the blocks could not hold claims no memory."""
    require(count <= _GREATEST_RATIO * min(map(len, blocks)), "a block is too short")
    planes = np.empty((len(blocks), count), np.uint8)
    for block, plane in zip(blocks, planes, strict=True):
        fill = _fill_from_frame if block[:4] == zstandard.FRAME_HEADER else _fill_from_zlib
        try:
            fill(plane, block)
        except (zstandard.ZstdError, zlib.error) as error:
            raise ValueError("a block cannot be unpacked") from error
    return planes


def _fill_from_frame(plane: NDArray[np.uint8], block: memoryview) -> None:
    require(zstandard.frame_content_size(block) == len(plane), "a block has the wrong length")
    filled = zstandard.ZstdDecompressor().stream_reader(block).readinto(plane.data)
    require(filled == len(plane), "a block has the wrong length")


def _fill_from_zlib(plane: NDArray[np.uint8], block: memoryview) -> None:
    decompressor = zlib.decompressobj()
    found = decompressor.decompress(block, len(plane) + 1)
    require(len(found) == len(plane) and decompressor.eof, "a block has the wrong length")
    plane[:] = np.frombuffer(found, np.uint8)
