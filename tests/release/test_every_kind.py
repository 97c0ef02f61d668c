"""Release 0.2.0 wrote every_kind.pickle.xz, with its own answers. Never write it again."""

import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from release import everything

ARCHIVE = Path(__file__).with_name("every_kind.pickle.xz")
PICKLED = pickle.loads(lzma.decompress(ARCHIVE.read_bytes()))

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


@pytest.mark.parametrize("name", PICKLED)
def test_a_pickle_gives_the_same_answer_and_is_written_again_under_one_name(name):
    pickled, expected = PICKLED[name]
    again = pickle.dumps(pickle.loads(pickled), protocol=2)
    assert set(re.findall(rb"c(bagwood[\w.]*)\n", again)) == {b"bagwood"}
    for each in (pickled, again):
        found = everything.answer(name, pickle.loads(each))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)
