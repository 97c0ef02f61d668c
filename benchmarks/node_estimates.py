"""Test loss with out-of-bag leaves, divided by that with in-bag leaves in the same trees.

python -m benchmarks.node_estimates FOLDER
"""

from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.folds import arguments, folds, forest, loss, tables
from benchmarks.markdown import table

SETTINGS = {
    "100 trees": {},
    "10 trees": {"n_estimators": 10},
    "1 tree": {"n_estimators": 1},
    "100 trees, leaves of 10": {"min_samples_leaf": 10},
}


def compare(folder: Path, most_rows: int) -> str:
    """Return a table with a ratio for each data set and setting."""
    ratios = {}
    for name, data in tables(folder):
        data = data[:most_rows]
        losses = np.zeros((2, len(SETTINGS)))
        for train, test in folds(data):
            for i, leaves in enumerate(["in_bag", "oob"]):
                for j, params in enumerate(SETTINGS.values()):
                    model = forest(data[train], leaf_estimate=leaves, **params)
                    losses[i, j] += loss(model, data[test])
        ratios[name] = losses[1] / losses[0]
    columns = np.transpose(list(ratios.values()))
    lines = [[name, *(f"{x:.2f}" for x in row)] for name, row in ratios.items()]
    lines.append(["**Geometric mean**", *(f"**{geometric_mean(x):.2f}**" for x in columns)])
    lines.append(["Tables where it helps", *(f"{(x < 1).sum()} of {len(x)}" for x in columns)])
    return table(["Table", *SETTINGS], lines)


if __name__ == "__main__":
    args = arguments(__doc__, rows=3000).parse_args()
    print(compare(args.folder, args.rows))
