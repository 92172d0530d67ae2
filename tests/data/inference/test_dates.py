"""Dates as features and as the `time` column: the right order, or an error with a working fix."""

import numpy as np
import pandas as pd
import pytest

import gfsbench
from tests.errors import raises_input_error
from tests.tables import (
    NODE_COUNT,
    NODE_INDICES,
    get_load_error,
    load_tables,
    make_arrays,
    make_node_table,
)

ORDER = np.random.default_rng(0).permutation(NODE_COUNT)
HOURS = pd.date_range("2021-01-13 01:00", periods=NODE_COUNT, freq="37h")[ORDER]
MONTHS = pd.date_range("2012-01-01", periods=NODE_COUNT, freq="MS")[ORDER]
BIRTHS = pd.date_range("1935-01-13", periods=NODE_COUNT, freq="215D")[ORDER]  # across 1969 and 2000
WEEKS = pd.date_range("2019-01-07", periods=NODE_COUNT, freq="7D")[ORDER]
EARLIEST_HALF = np.flatnonzero(ORDER < NODE_COUNT // 2).tolist()
AS_FEATURE_AND_TIME = {"time": "joined", "keep": ["joined"]}


def assert_chronological(graph):
    assert graph.splits[0].train.tolist() == EARLIEST_HALF
    assert graph.features[:, 2].argsort().argsort().tolist() == ORDER.tolist()


@pytest.mark.parametrize(
    ("dates", "pattern"),
    [
        (HOURS, "%Y-%m-%d %H:%M:%S UTC"),
        (HOURS, "%Y-%m-%d %H:%M:%S.%f UTC"),
        (HOURS, "%Y-%m-%d %I:%M:%S %p"),
        (HOURS, "%m/%d/%Y %I:%M %p"),
        (HOURS, "%m/%d/%Y, %I:%M:%S %p"),
        (HOURS, "%d.%m.%Y %H:%M:%S +0200"),
        (HOURS, "%d/%m/%Y %H:%M GMT"),
        (HOURS, "%b %d, %Y %I:%M %p"),
        (MONTHS, "%m.%Y"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%Y-%m"),
        (MONTHS, "%b %Y"),
    ],
)
def test_load_dataset_orders_unambiguous_dates(tmp_path, dates, pattern):
    text = dates.strftime(pattern)
    graph = load_tables(tmp_path, options=AS_FEATURE_AND_TIME, joined=text)
    assert_chronological(graph)
    np.testing.assert_array_equal(load_tables(tmp_path, joined=text).features, graph.features)
    from_arrays = gfsbench.load_dataset(make_arrays(joined=text.to_numpy(str)), time="joined")
    assert from_arrays.splits[0].train.tolist() == EARLIEST_HALF


@pytest.mark.parametrize(
    ("dates", "pattern"),
    [
        (BIRTHS, "%d/%m/%y"),
        (BIRTHS, "%m/%d/%y"),
        (BIRTHS, "%d-%b-%y"),
        (HOURS, "%d.%m.%y %H:%M"),
        (MONTHS, "%m.%y"),
        (MONTHS, "%b-%y"),
        (MONTHS, "%m%Y"),
        (BIRTHS, "%d%m%Y"),
        (BIRTHS, "%d%m%y"),
        (BIRTHS, "%m%d%y"),
        (WEEKS, "%W.%Y"),
        (WEEKS, "%W/%Y"),
    ],
)
def test_load_dataset_suggests_valid_format_for_ambiguous_dates(tmp_path, dates, pattern):
    text = dates.strftime(pattern)
    error = get_load_error(tmp_path, options=AS_FEATURE_AND_TIME, joined=text)
    assert (error.code, error.fixes[0]) == ("ambiguous_date", {"date_format": pattern})
    assert_chronological(
        load_tables(tmp_path, options=AS_FEATURE_AND_TIME | error.fixes[0], joined=text)
    )
    with raises_input_error("ambiguous_date"):
        gfsbench.load_dataset(make_arrays(joined=text.to_numpy(str)), time="joined")
    graph = make_arrays(joined=text.to_numpy(str))
    from_arrays = gfsbench.load_dataset(graph, time="joined", date_format=pattern)
    assert from_arrays.splits[0].train.tolist() == EARLIEST_HALF


@pytest.mark.parametrize("file_name", ["nodes.csv", "nodes.parquet"])
def test_load_dataset_requires_date_format_for_decimal_month_year(tmp_path, file_name):
    nodes = make_node_table(joined=MONTHS.strftime("%m.%Y").astype(float))  # 03.2020 becomes 3.202
    files = {"nodes.csv": None, file_name: nodes}
    error = get_load_error(tmp_path, files, AS_FEATURE_AND_TIME)
    assert error.fixes == [{"date_format": "%m.%Y"}]
    assert_chronological(load_tables(tmp_path, files, AS_FEATURE_AND_TIME | error.fixes[0]))


@pytest.mark.parametrize(
    ("dates", "pattern", "dtype"), [(BIRTHS, "%d%m%y", int), (WEEKS, "%W.%Y", float)]
)
def test_load_dataset_requires_date_format_for_dates_stored_as_numbers(
    tmp_path, dates, pattern, dtype
):
    nodes = make_node_table(joined=dates.strftime(pattern).astype(dtype))
    files = {"nodes.csv": None, "nodes.parquet": nodes}
    error = get_load_error(tmp_path, files, AS_FEATURE_AND_TIME)
    assert (error.code, error.fixes) == ("ambiguous_date", [{"date_format": pattern}])
    assert_chronological(load_tables(tmp_path, files, AS_FEATURE_AND_TIME | error.fixes[0]))


@pytest.mark.parametrize(
    "times", [100_000 + 37 * ORDER, 41_000 + 7 * ORDER, MONTHS.strftime("%Y%m"), ORDER / 8]
)
def test_load_dataset_orders_numeric_times_by_value(tmp_path, times):
    assert_chronological(load_tables(tmp_path, options=AS_FEATURE_AND_TIME, joined=times))


def test_load_dataset_rejects_ambiguous_century(tmp_path):
    text = [f"15/01/{year % 100:02}" for year in NODE_INDICES]
    error = get_load_error(tmp_path, options={"date_format": "%d/%m/%y"}, joined=text)
    assert error.code == "ambiguous_century"


@pytest.mark.parametrize("pattern", ["%Y-%m-%d", "%d/%m/%Y"])
def test_load_dataset_orders_sentinel_dates_at_extremes(tmp_path, pattern):
    text = BIRTHS.strftime(pattern).to_numpy(object)
    text[ORDER.argmax()] = pattern.replace("%Y", "9999").replace("%m", "12").replace("%d", "31")
    text[ORDER.argmin()] = pattern.replace("%Y", "0001").replace("%m", "01").replace("%d", "01")
    assert_chronological(load_tables(tmp_path, options=AS_FEATURE_AND_TIME, joined=text))


def test_date_format_does_not_apply_to_similar_numeric_column(tmp_path):
    amounts = np.where(NODE_INDICES == 0, 1.2023, NODE_INDICES / 7).round(4)
    graph = load_tables(
        tmp_path, options={"date_format": "%m.%Y"}, c=amounts, d=MONTHS.strftime("%m.%Y")
    )
    np.testing.assert_allclose(graph.features[:, 2], amounts, rtol=1e-6)
