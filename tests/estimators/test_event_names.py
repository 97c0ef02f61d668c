"""An event column is refused if its name says that true means no event."""

import numpy as np
import pandas as pd
import pytest

from bagwood import RandomSurvivalForest


def fit(name):
    y = pd.DataFrame({name: np.arange(30) % 3 > 0, "time": np.arange(1.0, 31)})
    return RandomSurvivalForest(2).fit(np.arange(30.0)[:, None], y)


@pytest.mark.parametrize(
    "name",
    [
        "active",
        "is_active",
        "IsActiveMember",
        "retained",
        "ongoing",
        "still_employed",
        "lost_to_followup",
        "LTFU",
    ],
)
def test_names_for_a_spell_that_goes_on_are_refused(name):
    with pytest.raises(ValueError, match=f"'{name}' is named as if"):
        fit(name)


@pytest.mark.parametrize(
    "name",
    [
        "inactive",
        "not_active",
        "no_longer_active",
        "deactivated",
        "unsubscribed",
        "stillbirth",
        "lost",
    ],
)
def test_names_for_its_end_are_events(name):
    assert len(fit(name).estimators_) == 2
