"""Every estimator still gives the results of release 0.1.0, bit for bit. The exception is a
bootstrap with weights, which that release wrongly drew uniformly.

After correcting a wrong result, or adding a case, record those cases alone:

    PYTHONPATH=tests python -m release.test_results forest_regressor.medians ...
"""

import sys
from pathlib import Path

import pytest

from release import questions, records
from release.cases import CASES

RESULTS = Path(__file__).with_name("results.json")
RECORDED = records.read(RESULTS)


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore:divide by zero")  # of such small fits
@pytest.mark.parametrize("name", CASES | RECORDED)
def test_results_are_those_of_the_release(name):
    assert records.differences(questions.of_case(CASES[name]), RECORDED[name]) == {}


if __name__ == "__main__":
    for name in sys.argv[1:]:
        RECORDED[name] = records.record_all(questions.of_case(CASES[name]), CASES[name].model)
    records.write(RESULTS, RECORDED)
