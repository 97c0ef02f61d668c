import copy
import io
import pickle

import joblib
import numpy as np
import pytest
import sklearn
from model_zoo import RECIPES, answers, assert_same, fitted, new_rows, training
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

import bagwood as bw
from bagwood.estimators.base import annotate, fitted_of


class Shallow(bw.RandomForestClassifier):
    def __init__(self, depth=2):
        super().__init__(3, max_depth=depth)
        self.depth = depth


def twin(model):
    return pickle.loads(pickle.dumps(model))


@pytest.mark.parametrize("name", RECIPES)
def test_pickles_and_copies_are_the_same_model(name):
    model = fitted(name)
    for other in (twin(model), copy.deepcopy(model), copy.copy(model)):
        assert_same(model, other)
    assert_same(twin(RECIPES[name][0]), RECIPES[name][0])


@pytest.mark.parametrize("name", ["forest", "intervals"])
def test_joblib_can_map_the_arrays(name, tmp_path):
    joblib.dump(fitted(name), tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    assert_same(answers(loaded, new_rows()), answers(fitted(name), new_rows()))


def test_a_pickle_names_none_of_our_inner_modules():
    found = set()

    class Spy(pickle.Unpickler):
        def find_class(self, module, name):
            found.add(module)
            return super().find_class(module, name)

    Spy(io.BytesIO(pickle.dumps([fitted(name) for name in RECIPES]))).load()
    assert {module for module in found if module.startswith("bagwood")} == {"bagwood"}


def test_subclasses_and_attributes_of_others_survive():
    X, y = training("forest")
    with sklearn.config_context(enable_metadata_routing=True):
        model = Shallow().set_fit_request(sample_weight="mass").fit(X, y)
        model.owner = {"me": model}
        annotate(model, source="a.csv")
        other = twin(model)
        assert other.get_metadata_routing().fit.requests["sample_weight"] == "mass"
    assert (type(other), other.depth, fitted_of(other).notes) == (Shallow, 2, {"source": "a.csv"})
    assert other.owner["me"] is other
    assert_same(answers(other, X), answers(model, X))


def test_metrics_and_generators_survive():
    X, y = training("forest")
    model = bw.RandomForestClassifier(
        40, oob_score=balanced_accuracy_score, random_state=np.random.RandomState(0)
    )
    other = twin(model.fit(X, y))
    assert other.oob_score is balanced_accuracy_score
    assert other.fit(X, y).oob_score_ == model.fit(X, y).oob_score_


@pytest.mark.parametrize(
    "model",
    [
        bw.BaggingClassifier(LogisticRegression(), 3, max_features=0.5, n_jobs=1),
        bw.AdaBoostClassifier(LogisticRegression(), n_estimators=3),
    ],
)
def test_ensembles_of_other_learners_survive(model):
    X, y = make_classification(60, random_state=0)
    assert_same(answers(twin(model.fit(X, y)), X), answers(model, X))


def test_members_survive_with_their_node_estimates():
    X, y = np.arange(4.0)[:, None], [0, 1, 0, 1]
    members = bw.RandomForestClassifier(40, leaf_estimate="oob", random_state=0).fit(X, y)[:]
    assert any(member.tree_.oob_count[0] == 0 for member in members)
    assert_same(twin(members), members)


def test_a_parameter_that_an_older_pickle_lacks_gets_its_default():
    pickled = fitted("forest").__getstate__()
    del pickled["attributes"]["voting"]
    model = object.__new__(bw.RandomForestClassifier)
    model.__setstate__(pickled)
    assert_same(model, fitted("forest"))


def test_a_newer_pickle_says_so():
    with pytest.raises(ValueError, match="format 99, which is newer"):
        bw.RandomForestClassifier().__setstate__(fitted("forest").__getstate__() | {"format": 99})
