"""File objects that take or give fewer bytes than they are asked to."""

import io

import pytest
from support import make, sample

import bagwood as bw

X, y = sample()


class Narrow(io.RawIOBase):
    """It moves 100 bytes at a time, and answers `when_full` once it holds `room`."""

    def __init__(self, room=10**9, when_full=0):
        self.inner, self.room, self.when_full = io.BytesIO(), room, when_full

    def write(self, data):
        return self.inner.write(data[:100]) if self.inner.tell() < self.room else self.when_full

    def readinto(self, buffer):
        return self.inner.readinto(memoryview(buffer)[:100])


@pytest.fixture
def model():
    return make("RandomForestRegressor").fit(X, y)


def test_short_writes_and_reads_are_continued(model):
    model.save(file := Narrow())
    file.inner.seek(0)
    assert (bw.load(file).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("when_full", [0, None])
def test_a_file_that_is_full_or_would_block_is_reported(model, when_full):
    with pytest.raises(OSError, match="took only 300 of"):
        model.save(Narrow(300, when_full))


def test_a_writer_that_returns_no_count_has_taken_everything(model):
    class Parts(list):
        write = list.append

    model.save(parts := Parts())
    assert (bw.load(io.BytesIO(b"".join(parts))).predict(X) == model.predict(X)).all()
