"""scikit-learn's own checks of its estimator protocol."""

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import bagwood

NAMES = [name for name in bagwood.__all__ if name.endswith(("Classifier", "Regressor"))]


def small(name):
    kind = getattr(bagwood, name)
    return kind() if name.startswith("DecisionTree") else kind(n_estimators=8)


def random_bags(estimator):
    """A row of weight 2 and two copies of it are drawn differently."""
    if getattr(estimator, "bootstrap", False) or isinstance(estimator, bagwood.AdaBoostRegressor):
        return {
            f"check_sample_weight_equivalence_on_{form}_data": "bags are random"
            for form in ("dense", "sparse")
        }
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([small(name) for name in NAMES], expected_failed_checks=random_bags)
def test_estimator_checks(estimator, check):
    check(estimator)
