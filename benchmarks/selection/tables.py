"""Simulated tables whose useful columns are known. A proxy of a cause counts as useful."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

Random = np.random.Generator


class Table(NamedTuple):
    X: Any
    y: Any
    useful: Any  # a mask of the columns
    groups: Any = None


def first(count: int, columns: int) -> Any:
    return np.arange(columns) < count


def blocks(random: Random, rows: int, columns: int) -> Any:
    """Each five columns have a correlation of 0.7."""
    shared = random.normal(size=(rows, columns // 5)).repeat(5, axis=1)
    return np.sqrt(0.7) * shared + np.sqrt(0.3) * random.normal(size=(rows, columns))


def graded(X: Any, strongest: float, weakest: float) -> Any:
    return X @ np.geomspace(strongest, weakest, X.shape[1])


def noise(random: Random) -> Table:
    return Table(random.normal(size=(300, 30)), random.random(300) < 0.5, first(0, 30))


def plain(random: Random) -> Table:
    """Seven straight effects, a bend, and a pair that works only together."""
    X = random.normal(size=(400, 50))
    y = graded(X[:, :7], 1, 0.2) + 0.7 * abs(X[:, 7]) + 0.7 * X[:, 8] * X[:, 9]
    return Table(X, y + random.normal(size=400), first(10, 50))


def correlated(random: Random) -> Table:
    X = blocks(random, 300, 60)
    y = graded(X[:, :20:5], 1, 0.35) + random.normal(size=300)
    return Table(X, y > 0, first(20, 60))


def kinds(random: Random) -> Table:
    """Numbers, skewed numbers with gaps, flags, and text of 5 and of 40 levels."""
    columns, y = [], random.normal(size=500)
    for size in (0.5, 0.25, 0, 0, 0, 0, 0, 0):
        number, skewed = random.normal(size=(2, 500))
        flag = random.random(500) < 0.15
        y += size * (number + skewed + flag / 0.36)
        columns += [number, np.where(random.random(500) < 0.2, np.nan, np.exp(skewed)), flag]
        for levels in (5, 40):
            codes = random.integers(levels, size=500)
            y += size * random.permutation(np.linspace(-1.7, 1.7, levels))[codes]
            columns.append(np.char.add("level ", codes.astype(str)))
    return Table(pd.DataFrame({f"x{j}": x for j, x in enumerate(columns)}), y, first(10, 40))


def wide(random: Random) -> Table:
    X, y = blocks(random, 100, 1000), np.arange(100) % 2
    X[:, :30] += y[:, None] * np.geomspace(1.3, 0.6, 6).repeat(5)
    return Table(X, y, first(30, 1000))


def groups(random: Random) -> Table:
    """Every other column is constant within a group, and each group has an effect of its own."""
    group = random.integers(60, size=500)
    X = random.normal(size=(500, 40))
    X[:, ::2] = random.normal(size=(60, 20))[group]
    y = graded(X[:, :6], 1, 0.4) + random.normal(size=60)[group] + random.normal(size=500)
    return Table(X, y, first(6, 40), group)


def rare(random: Random) -> Table:
    """3% of the rows are events. Half of the useless columns are rare flags."""
    X = random.normal(size=(2000, 30))
    X[:, 18:] = X[:, 18:] > 2
    y = graded(X[:, :6], 1, 0.4) + random.logistic(size=2000)
    return Table(X, y > np.quantile(y, 0.97), first(6, 30))


def survival(random: Random) -> Table:
    """The last column tells only when a row is censored, and so is useless."""
    X = random.normal(size=(400, 30))
    event = random.exponential(np.exp(-graded(X[:, :6], 0.8, 0.25)))
    end = random.exponential(2 * np.exp(X[:, -1]))
    y = np.rec.fromarrays([event < end, np.minimum(event, end)], names="event,time")
    return Table(X, y, first(6, 30))


def shapes(random: Random) -> Table:
    """No trends: a bend, a wave, a peak, both tails, telling gaps, a spread, and two signs."""
    X = random.normal(size=(600, 40))
    gaps = random.random((600, 40)) < 0.1
    y = 0.5 * abs(X[:, 0]) + 0.6 * np.cos(4 * X[:, 1]) + (abs(X[:, 2]) < 0.3)
    y += 1.5 * (abs(X[:, 3]) > 1.7) + 1.2 * gaps[:, 4] + 0.7 * np.sign(X[:, 6] * X[:, 7])
    y += np.exp(0.4 * X[:, 5]) * random.normal(size=600) / 2
    return Table(np.where(gaps, np.nan, X), y, first(8, 40))


def counts(random: Random) -> Table:
    """Columns that are mostly zero, some nearly all, and a small count as the target."""
    X = random.poisson(np.resize([1, 0.2, 0.05, 0.01], 80), size=(600, 80)).astype(float)
    rate = np.exp(X[:, :8] @ np.tile([0.2, 0.4, 0.7, 1.2], 2) - 0.5)
    return Table(X, random.poisson(rate).clip(max=12), first(8, 80))


def lopsided(random: Random) -> Table:
    """One group has most of the rows. Half of the useless columns are constant within a group."""
    group = random.integers(1, 80, size=800) * (random.random(800) < 0.4)
    X = random.normal(size=(800, 30))
    X[:, 4:17] = random.normal(size=(80, 13))[group]
    y = graded(X[:, :4], 1, 0.4) + random.normal(size=80)[group] + random.normal(size=800)
    return Table(X, y, first(4, 30), group)


MAKERS = (noise, plain, correlated, kinds, wide, groups, rare, survival, shapes, counts, lopsided)
SETTINGS = {make.__name__: make for make in MAKERS}


def simulate(setting: str, seed: int) -> Table:
    return SETTINGS[setting](np.random.default_rng(seed))


def proxies(seed: int, rows: int = 1000) -> tuple[Any, Any]:
    """A cause, four proxies of it, a weaker cause, and two columns of noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 8))
    X[:, 1:5] = X[:, :1] + 0.4 * X[:, 1:5]
    y = 2 * X[:, 0] + 0.5 * X[:, 5] + random.normal(size=rows)
    names = ["cause", "proxy1", "proxy2", "proxy3", "proxy4", "weak", "noise1", "noise2"]
    return pd.DataFrame(X, columns=names), y
