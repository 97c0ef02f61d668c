"""Repeat two published tables of test errors: ``python -m benchmarks.papers FOLDER``.

FOLDER holds the UCI sets as Parquet files, named as in the tables, with the class in the last
column. The published figures come from public transcriptions of the papers.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

import bagwood
from benchmarks.data import Data, read
from benchmarks.markdown import table

# Test errors, %. Leo Breiman, "Random Forests" (2001), Table 2: AdaBoost, selection, single input.
RANDOM_FORESTS = {
    "glass": (22.0, 20.6, 21.2),
    "breast_cancer_wisconsin": (3.2, 2.9, 2.7),
    "diabetes": (26.6, 24.2, 24.3),
    "sonar": (15.6, 15.9, 18.0),
    "vowel": (4.1, 3.4, 3.3),
    "ionosphere": (6.4, 7.1, 7.5),
    "vehicle": (23.2, 25.8, 26.4),
    "german_credit_numeric": (23.5, 24.4, 26.2),
    "image_segmentation": (1.6, 2.1, 2.7),
    "ecoli": (14.8, 12.8, 13.0),
    "votes": (4.8, 4.1, 4.6),
    "liver": (30.7, 25.1, 24.7),
}
# Leo Breiman, "Bagging Predictors" (1996), Table 2: one tree, bagged.
BAGGING_PREDICTORS = {
    "breast_cancer_wisconsin": (5.9, 3.7),
    "ionosphere": (11.2, 7.9),
    "diabetes": (25.3, 23.9),
    "glass": (30.4, 23.6),
}
NOTABLE_GAP = 2  # percentage points

Experiment = Callable[[Data, int], list[Any]]


def random_forests(train: Data, seed: int) -> list[Any]:
    """Fit AdaBoost, the better by OOB error of two forests, and the forest of one input a split."""
    forests = [
        bagwood.RandomForestClassifier(
            100, max_features=inputs, voting="hard", oob_score=True, random_state=seed
        ).fit(train.X, train.y)
        for inputs in (1, int(np.log2(train.X.shape[1]) + 1))
    ]
    # A fully grown tree makes no training error, which would end boosting at the first round.
    tree = bagwood.DecisionTreeClassifier(min_samples_split=10)
    boosted = bagwood.AdaBoostClassifier(tree, n_estimators=50, random_state=seed)
    selected = max(forests, key=lambda forest: forest.oob_score_)
    return [boosted.fit(train.X, train.y), selected, forests[0]]


def bagging_predictors(train: Data, seed: int) -> list[Any]:
    """Fit one tree, pruned by 10-fold cross-validation, and 50 bagged trees."""
    pruned = GridSearchCV(
        bagwood.DecisionTreeClassifier(random_state=seed),
        {"ccp_alpha": [0.04, 0.02, 0.01, 0.005, 0.0]},  # a tie goes to the smaller tree
        cv=KFold(10),
    )
    bagged = bagwood.BaggingClassifier(n_estimators=50, voting="hard", random_state=seed)
    return [model.fit(train.X, train.y) for model in (pruned, bagged)]


def errors(experiment: Experiment, train: Data, test: Data, seed: int) -> list[float]:
    """Return each model's test error on one split, in percent."""
    return [100 * np.mean(model.predict(test.X) != test.y) for model in experiment(train, seed)]


def rows(
    experiment: Experiment, published: dict[str, Any], folder: Path, repeats: int
) -> Iterator[list[str]]:
    """Yield each set's row: our mean errors, each followed by the published one."""
    for name, figures in published.items():
        data = read(folder / f"{name}.parquet")
        data = data if data.mixed else data.coded(keep_missing=True)
        splits = ShuffleSplit(repeats, test_size=0.1, random_state=0).split(data.y)
        runs = Parallel(n_jobs=-1)(
            delayed(errors)(experiment, data[train], data[test], seed)
            for seed, (train, test) in enumerate(splits)
        )
        row = [name]
        for ours, theirs in zip(np.mean(runs, axis=0), figures, strict=True):
            mark = "**" if abs(ours - theirs) > NOTABLE_GAP else ""
            row += [f"{mark}{ours:.1f}{mark}", f"{theirs:.1f}"]
        yield row


def main() -> None:
    """Print both tables."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.papers", description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--repeats", type=int, default=100, help="random splits (default: 100)")
    options = parser.parse_args()
    files = [options.folder / f"{name}.parquet" for name in RANDOM_FORESTS | BAGGING_PREDICTORS]
    if absent := [path.name for path in files if not path.exists()]:
        parser.error(f"{options.folder} lacks {', '.join(absent)}")

    def show(models: list[str], experiment: Experiment, published: dict[str, Any]) -> None:
        header = ["Set", *(title for model in models for title in (model, "Published"))]
        print(table(header, rows(experiment, published, options.folder, options.repeats)))

    print(
        f"Test errors in percent, the mean of {options.repeats} random 90/10 splits. The published "
        "figures are taken from public transcriptions of the papers, not from the papers "
        f"themselves. Ours are bold where they differ by more than {NOTABLE_GAP} points.\n\n"
        'Breiman, "Random Forests" (2001), Table 2. Forests have 100 unpruned trees. Our AdaBoost '
        "is SAMME, with 50 trees that split no node of under 10 rows.\n"
    )
    show(["AdaBoost", "Selection", "Single input"], random_forests, RANDOM_FORESTS)
    print(
        '\nBreiman, "Bagging Predictors" (1996), Table 2. Our one tree is pruned by 10-fold '
        "cross-validation. Our 50 bagged trees are unpruned, where the paper's are pruned.\n"
    )
    show(["One tree", "Bagged"], bagging_predictors, BAGGING_PREDICTORS)


if __name__ == "__main__":
    main()
