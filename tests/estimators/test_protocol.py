"""scikit-learn's own checks of its estimator protocol."""

import inspect

import numpy as np
import pytest
import sklearn.ensemble
import sklearn.tree
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ALL, make, run_python, sample

import bagwood

NAMES = [name for name in bagwood.__all__ if name.endswith(("Classifier", "Regressor"))]


def small(name):
    kind = getattr(bagwood, name)
    return kind() if name.startswith(("DecisionTree", "Auto")) else kind(n_estimators=8)


def random_bags(estimator):
    """A row of weight 2 and two copies of it are drawn differently."""
    always = type(estimator).__name__.startswith(("AdaBoostRegressor", "Auto"))
    if getattr(estimator, "bootstrap", always):
        return {
            f"check_sample_weight_equivalence_on_{form}_data": "bags are random"
            for form in ("dense", "sparse")
        }
    return {}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks(
    [*map(small, NAMES), bagwood.AutoForestRegressor(loss="poisson")],
    expected_failed_checks=random_bags,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_refit_forgets_old_results_but_not_what_a_subclass_set():
    class Centred(bagwood.RandomForestRegressor):
        def fit(self, X, y):
            self.mean_ = y.mean()
            return super().fit(X, y - self.mean_)

    X, y = sample()
    model = Centred(30, oob_score=True).fit(X, y).set_params(oob_score=False).fit(X, y)
    assert model.mean_ == y.mean()
    assert not [name for name in vars(model) if name.startswith("oob_") and name.endswith("_")]


@pytest.mark.parametrize("name", ALL)
def test_the_tags_for_the_task_are_those_of_scikit_learns_class(name):
    module = sklearn.tree if name.startswith("DecisionTree") else sklearn.ensemble
    ours, theirs = get_tags(small(name)), get_tags(getattr(module, name)())
    assert ours.classifier_tags == theirs.classifier_tags
    assert ours.regressor_tags == theirs.regressor_tags


@pytest.mark.parametrize("name", ALL)
def test_the_source_of_every_estimator_can_be_read(name):
    assert f"class {name}(" in inspect.getsource(getattr(bagwood, name))


def test_a_fitted_model_predicts_without_scikit_learn(tmp_path):
    X, y = sample("Classifier")
    model = make("RandomForestClassifier").fit(X, y)
    model.save(tmp_path / "model")
    script = """
        import sys, pathlib, numpy as np
        from bagwood.format.model_file import SavedModel
        fitted = SavedModel.read(pathlib.Path("model")).fitted
        print(fitted.scores(fitted.read(np.ones((1, 4))), 1).tolist(), "sklearn" in sys.modules)
    """
    expected = f"{model.predict_proba(np.ones((1, 4))).tolist()} False\n"
    assert run_python(script, cwd=tmp_path) == expected


def test_a_refit_during_a_prediction_does_not_mix_two_models():
    X, y = sample("Classifier")
    model = make("RandomForestClassifier").fit(X, y)
    expected = model.predict(X)

    class Refitting:
        """Rows whose reading gives another thread its turn."""

        def __array__(self, *args, **kwargs):
            model.fit(X[:, :3], np.array(["a", "b"])[y % 2])
            return X

    assert (model.predict(Refitting()) == expected).all()
