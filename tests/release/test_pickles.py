"""What release 0.1.0 pickled still opens, and gives the same answers.

That release wrote pickles.zip and pickles.json, and they are never written again. If a test here
fails after a class has moved or changed its fields, teach the package the old name. An entry is
called CASE/KIND, or CASE/KIND/used if its methods had been called, and so its caches filled."""

import pickle
import zipfile
from pathlib import Path

import pytest
from numpy.testing import assert_equal

import bagwood as bw
from release import questions, records
from release.cases import CASES

HERE = Path(__file__).parent
RECORDED = records.read(HERE / "pickles.json")
# A pruning path is that of a new fit, and not of the stored tree, so its bits are no promise.
REGROWN = [entry for entry, answers in RECORDED.items() if answers.pop("pruning_path", None)]

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore:divide by zero")


def opened(entry):
    with zipfile.ZipFile(HERE / "pickles.zip") as archive:
        return pickle.loads(archive.read(entry))


def questions_of(entry, subject):
    name, kind, *_ = entry.split("/")
    case = CASES[name]
    X, y = case.new_rows()
    match kind:
        case "fitted" | "member" | "from_sklearn":
            return questions.of_model(subject, X, y)
        case "estimators_":
            return questions.of_members(subject, X)
        case "tree_":
            return questions.of_tree(subject, X)
        case "OutOfBag":
            return questions.of_out_of_bag(subject)
        case "Comparison":
            asked = questions.of_result("scores", lambda: subject.best)
            return asked | {"all": lambda: [subject.metric, *(x.scores for x in subject)]}
        case _:
            return questions.of_result(kind, lambda: subject)


def entries(*kinds):
    return [entry for entry in RECORDED if entry.split("/")[1] in kinds]


@pytest.mark.parametrize("entry", entries("unfitted"))
def test_an_unfitted_pickle_fits_as_a_new_estimator_does(entry):
    case = CASES[entry.split("/")[0]]
    X = case.new_rows()[0]
    assert case.fit(opened(entry)).predict(X).tolist() == case.fit().predict(X).tolist()


@pytest.mark.parametrize("entry", REGROWN)
def test_a_pickled_tree_finds_a_pruning_path_as_a_new_one_does(entry):
    X, y = CASES[entry.split("/")[0]].new_rows()
    old = opened(entry)
    new = type(old)(**old.get_params())
    assert_equal(*(dict(tree.cost_complexity_pruning_path(X, y)) for tree in (old, new)))


@pytest.mark.parametrize("entry", entries("refitted"))
def test_a_warm_start_keeps_the_pickled_members(entry):
    case, model = CASES[entry.split("/")[0]], opened(entry)
    before = [bw.export_text(member, max_depth=None) for member in model]
    model.set_params(n_estimators=len(model) + 3).fit(*case.training())
    assert [bw.export_text(member, max_depth=None) for member in model[:-3]] == before


@pytest.mark.parametrize("entry", sorted(RECORDED.keys() - entries("unfitted", "refitted")))
def test_a_pickle_gives_the_recorded_answers(entry):
    subject = opened(entry)
    repr(subject)  # which reads fields of its own
    for each in (subject, pickle.loads(pickle.dumps(subject))):
        assert records.differences(questions_of(entry, each), RECORDED[entry]) == {}


def test_shap_values_still_show_their_levels_and_dates():
    pytest.importorskip("shap")
    case = CASES["forest_classifier.frame"]
    old = opened("forest_classifier.frame/shap_values").to_shap()
    new = bw.shap_values(case.fit(), case.new_rows()[0]).to_shap()
    for name in ("data", "display_data"):
        assert records.record(getattr(old, name), False) == records.record(
            getattr(new, name), False
        )


def test_pickled_classes_are_todays():
    class ClassesOnly(pickle.Unpickler):
        def find_class(self, module, name):
            return super().find_class(module, name) if name[0].isupper() else None

    with zipfile.ZipFile(HERE / "pickles.zip") as archive:
        names = ClassesOnly(archive.open("public_names")).load()
    for name in names:
        assert names[name] is (getattr(bw, name) if name[0].isupper() else None)


def test_a_pickled_error_is_todays():
    with pytest.raises(ValueError, match="max_depth") as raised:
        bw.DecisionTreeRegressor(max_depth=0).fit([[0]], [0])
    assert type(opened("parameter_error")) is raised.type
