"""A short record of each answer, and the comparison of today's answers with it.

A record is a digest of the answer's exact bits. Where the last bits may depend on the processor or
on a library's version, it is a digest of all but the floats, and two sums of those."""

import hashlib
import json
from collections.abc import Iterator

import numpy as np
import pytest
from scipy import sparse


def pieces(value):
    """Any answer as a series of texts and arrays of floats."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, dict):
        value = sorted(value.items())
    if isinstance(value, list | tuple | Iterator):
        yield "["
        for item in value:
            yield from pieces(item)
        yield "]"
    elif (array := np.asarray(value)).dtype.kind == "f":
        yield f"{array.dtype}{array.shape}"
        yield np.where(np.isnan(array), np.nan, array).astype("<f8").ravel()  # one NaN for all
    elif array.dtype.kind in "biu":
        yield f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
    else:
        yield json.dumps(array.tolist(), default=str)


def record(value, rounded):
    digest, floats = hashlib.sha256(), []
    for piece in pieces(value):
        if isinstance(piece, str):
            digest.update(piece.encode())
        elif rounded:
            floats.append(piece[np.isfinite(piece)])
            digest.update(np.where(np.isfinite(piece), 0, piece).tobytes())
        else:
            digest.update(piece.tobytes())
    if not floats:
        return digest.hexdigest()[:8]
    numbers = np.concatenate(floats)
    by_place = numbers / np.arange(1, len(numbers) + 1)  # so that the order counts too
    return f"{digest.hexdigest()[:8]} {abs(numbers).sum():.12g} {by_place.sum():.12g}"


def differences(questions, recorded):
    """{quantity: (today's record, the stored one)} where the two disagree."""
    found = {}
    for quantity, old in recorded.items():
        new = record(questions[quantity](), rounded=" " in old)
        (old_digest, *old_sums), (new_digest, *new_sums) = old.split(), new.split()
        old_sums, new_sums = [float(x) for x in old_sums], [float(x) for x in new_sums]
        tolerance = 1e-10 * max(old_sums, default=0) + 1e-13
        if new_digest != old_digest or new_sums != pytest.approx(old_sums, abs=tolerance):
            found[quantity] = new, old
    return found


def read(path):
    return json.loads(path.read_text(encoding="utf-8"))
