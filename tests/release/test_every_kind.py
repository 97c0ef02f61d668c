"""Each release wrote its archive in every_kind/, with its own answers. Never write one again.
A new release adds its own, by `PYTHONPATH=tests python tests/release/test_every_kind.py`."""

import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

import bagwood
from release import everything

FOLDER = Path(__file__).with_name("every_kind")
PICKLED = {
    (path.name.removesuffix(".pickle.xz"), name): entry
    for path in sorted(FOLDER.glob("*.pickle.xz"))
    for name, entry in pickle.loads(lzma.decompress(path.read_bytes())).items()
}

pytestmark = pytest.mark.filterwarnings("ignore:.*no out-of-bag prediction")


@pytest.mark.parametrize(("release", "name"), PICKLED)
def test_a_pickle_gives_the_same_answer_and_is_written_again_under_one_name(release, name):
    pickled, expected = PICKLED[release, name]
    again = pickle.dumps(pickle.loads(pickled), protocol=2)
    assert set(re.findall(rb"c(bagwood[\w.]*)\n", again)) == {b"bagwood"}
    for each in (pickled, again):
        found = everything.answer(name, pickle.loads(each))
        np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-14)


if __name__ == "__main__":
    made = everything.make().items()
    archive = {name: (pickle.dumps(x, 4), everything.answer(name, x)) for name, x in made}
    with lzma.open(FOLDER / f"{bagwood.__version__}.pickle.xz", "xb") as file:
        pickle.dump(archive, file, 4)
