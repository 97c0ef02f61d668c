"""The data of the recorded cases. Its bits must never change, so it is made of seeded integers
and of arithmetic that every processor rounds alike."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import sparse

TOWNS = np.array(["a", "b", "c", "d", "e", "f", "é", "北"])


def integers(n_rows, seed):
    """Eight columns of integers below a million. NumPy keeps RandomState's stream for ever."""
    return np.random.RandomState(seed).randint(10**6, size=(8, n_rows), dtype=np.int64)


@cache
def features(kind, n_rows, seed=0):
    """Every kind shows the same integers, so that any target can be learnt from any of them."""
    a, b, c, d, e, f, g, _ = integers(n_rows, seed)
    numbers = np.column_stack([a / 1e4, b % 8, c % 400 / 4, d % 2, e / 7 - 5e4, f % 30])
    if kind == "frame":
        days = (c % 400 * 86400 + 1_600_000_000).astype("datetime64[s]")
        return pd.DataFrame(
            {
                "size": np.where(g % 8, a / 1e4, np.nan),
                "town": np.where(g % 9, TOWNS[b % 8], "new" if seed else None),
                "day": np.where(g % 11, days, np.datetime64("NaT", "s")),
                "flag": d % 2 > 0,
                "wait": (e % 50).astype("timedelta64[s]"),
                "grade": pd.Categorical(np.where(g % 7, f % 30, np.nan)),
            }
        )
    zeros = np.where(integers(n_rows, seed + 100)[:6].T % 3, 0, numbers)
    return {
        "numbers": lambda: numbers,
        "float32": lambda: np.asfortranarray(numbers, np.float32),
        "integers": lambda: numbers.astype(np.int64),
        "gaps": lambda: np.where(integers(n_rows, seed + 100)[:6].T % 6, numbers, np.nan),
        "wide": lambda: np.hstack([numbers, *(integers(n_rows, seed + k).T / 8 for k in (7, 9))]),
        "csr": lambda: sparse.csr_matrix(zeros),
        "csc": lambda: sparse.csc_array(zeros),
    }[kind]()


@cache
def target(kind, n_rows, seed=0):
    a, b, c, d, *_, noise = integers(n_rows, seed)
    value = a / 8e3 + b % 8 % 3 * 40 + c % 400 / 4 + d % 2 * 10 + noise % 600 / 10
    level = np.digitize(value, [160, 220])
    return {
        "value": value,
        "offset": value + 1e12,
        "counts": value // 40,
        "values": np.column_stack([value, noise % 7 + level]),
        "class": np.array(["low", "mid", "top"])[level],
        "binary": value > 200,
        "many": (value // 20).astype(np.int64),
        "classes": np.column_stack([level, d % 2]),
    }[kind]


def fit_arguments(names, n_rows):
    drawn = integers(n_rows, 50)[0]
    known = {
        "weights": ("sample_weight", drawn % 13 / 7),  # with zeros
        "whole_weights": ("sample_weight", drawn % 3 + 1),
        "groups": ("groups", drawn % (n_rows // 3)),
    }
    return dict(known[name] for name in names)
