"""A calendar reads every date on the clock that it learnt, or refuses it."""

import datetime as dt
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import bagwood as bw
from bagwood.data.calendar import Calendar
from bagwood.data.learning import learn_schema

NAIVE = pd.Series(pd.date_range("2024-01-01", periods=700, freq="13h"))


def with_offsets(dates):
    return [dt.datetime.fromisoformat(date.isoformat()) for date in dates]


def forms(dates):
    frame = pd.DataFrame({"at": dates})
    text = {"at": [date.isoformat() for date in dates]}
    return frame, pl.from_pandas(frame), pa.table(frame), frame.to_dict("records"), text


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "UTC"])
def test_a_calendar_with_no_zone_refuses_dates_with_one(zone, tmp_path):
    model = bw.RandomForestRegressor(2, date_features="calendar", random_state=0)
    model.fit({"at": NAIVE}, NAIVE.dt.hour).save(tmp_path / "m")
    zoned = NAIVE[:20].dt.tz_localize(zone)
    for twin in (model, bw.load(tmp_path / "m"), pickle.loads(pickle.dumps(model))):
        for new in (*forms(zoned), {"at": [NAIVE[0], zoned[1]]}):
            with pytest.raises(ValueError, match="'at' holds dates with a time zone"):
                twin.predict(new)
        assert len(twin.predict({"at": zoned.where(zoned.isna())})) == 20


@pytest.mark.parametrize("zone", ["Europe/Paris", "America/New_York", "Australia/Sydney"])
def test_summer_and_winter_offsets_are_one_clock(zone):
    dates = NAIVE.dt.tz_localize("UTC").dt.tz_convert(zone)
    later = dates + pd.Timedelta(days=500)
    expected = learn_schema({"at": dates}, expand=[Calendar])[0].encode({"at": later})
    assert_array_equal(expected[:, -1], later.dt.hour * 3600e6)
    for training in (dates, with_offsets(dates)):
        schema = learn_schema({"at": training}, expand=[Calendar])[0]
        for new in (*forms(later), {"at": with_offsets(later)}):
            assert_array_equal(schema.encode(new), expected)


def test_dates_from_many_places_follow_utc_and_need_a_zone():
    utc = NAIVE.dt.tz_localize("UTC")
    dates = [x.astimezone(dt.timezone(dt.timedelta(hours=k % 5))) for k, x in enumerate(utc)]
    schema, matrix = learn_schema({"at": dates}, expand=[Calendar])
    assert_array_equal(matrix[:, -1], utc.dt.hour * 3600e6)
    for new in (*forms(NAIVE), {"at": [NAIVE[0], utc[1]]}):
        with pytest.raises(ValueError, match="'at' holds dates with no time zone"):
            schema.encode(new)
    with pytest.raises(ValueError, match="'at' holds dates both with and without"):
        learn_schema({"at": [NAIVE[0], utc[1]]}, expand=[Calendar])


@pytest.mark.parametrize("day", ["2023-06-02", "1931-12-31", "2250-01-31"])
def test_the_last_nanosecond_belongs_to_its_day(day):
    schema = learn_schema({"at": NAIVE}, expand=[Calendar])[0]
    last = pd.Series([pd.Timestamp(f"{day} 23:59:59.999999999")] * 10)
    for new in (*forms(last), {"at": last.astype(object)}, {"at": last.to_numpy()[0]}):
        assert_array_equal(schema.encode(new)[0, 1:-1], schema.encode({"at": day})[0, 1:-1])


def test_the_last_microsecond_of_a_far_year_belongs_to_it():
    schema = learn_schema({"at": NAIVE}, expand=[Calendar])[0]
    for new in (dt.datetime.max, np.array([dt.datetime.max], "M8[us]")):
        assert schema.encode({"at": new})[0, 1:-1].tolist() == [12, 4, 31, 365]
