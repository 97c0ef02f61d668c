"""What the saved models of earlier formats are too small to show."""

import pickle

import numpy as np

import bagwood as bw


def test_an_imputer_of_format_2_fills_rows_of_several_gaps_three_times():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 1)) + random.normal(scale=0.4, size=(150, 4))
    X[random.random(X.shape) < 0.3] = np.nan
    imputer = bw.ForestImputer(10, random_state=0).fit(X)
    pickled = imputer.__getstate__() | {"format": 2}
    saved = pickled["state"]["imputation"]
    saved["forms"] = [form[:2] for form in saved["forms"]]
    for key in ("first_forests", "voting", "identifiers"):
        del saved[key]
    old = bw.ForestImputer()
    old.__setstate__(pickled)

    gaps = np.isnan(X)
    expected = np.where(gaps, np.nanmean(X, axis=0), X)
    for _ in range(3):  # a row of one gap gets the same value each time
        for j, trees in imputer._learnt.forests.items():
            means = trees.predictions(np.delete(expected, j, axis=1), 1).mean(axis=0)
            expected[gaps[:, j], j] = means[gaps[:, j]]

    np.testing.assert_allclose(old.transform(X), expected)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(old)).transform(X), expected)
