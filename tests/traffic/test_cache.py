import gc

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from pipeline.traffic.cache import decode, encode
from pipeline.traffic.exposures.key_index import KeyIndex
from pipeline.traffic.report import feature_reports
from tests.support.projects import synced_store
from tests.traffic.written import event, project_of, request


@pytest.mark.parametrize("values", [[0, 255], [-1, 128], [-(2**63), 2**63 - 1], [0, 2**40], []])
def test_an_array_comes_back_whole_in_its_own_type(values):
    array = np.tile(np.array(values, np.int64), (600, 1))
    found = decode(bytes(encode({"nested": [array, pl.DataFrame({"a": values}), None]})), dict)["nested"]
    assert (found[0].dtype, found[0].tolist()) == (array.dtype, array.tolist())
    assert (found[1]["a"].to_list(), found[2]) == (values, None)


@pytest.mark.parametrize("seed", range(5))
def test_keys_keep_their_numbers_as_more_arrive_and_through_the_cache(seed):
    rng, index, numbers = np.random.default_rng(seed), KeyIndex(), {0: -1}
    for _ in range(6):
        keys = rng.integers(0, 300, rng.choice([0, 1, 200]), np.uint64) << np.uint64(55)
        for key, number in zip(keys.tolist(), index.add(keys).tolist(), strict=True):
            assert numbers.setdefault(key, number) == number
        index = decode(bytes(encode(index)), KeyIndex)
    assert sorted(numbers.values()) == list(range(-1, len(index)))
    assert index.find(np.array([1], np.uint64)).tolist() == [-1]


def test_no_rows_wait_for_the_garbage_collector(tmp_path):
    """The command line seldom runs it, so rows in a cycle of references would pile up day after day."""
    events = [event(2, name="judge", value=1, request_id="r"), event(2)]
    project = project_of(
        tmp_path, [request(1, request_id="r")], events, metrics={"c": {"conversion": "copy where value > 0"}}
    )
    store = synced_store(project)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        feature_reports(project, store)
        gc.collect()
        held = [
            each
            for each in gc.get_referents(*gc.garbage)
            if isinstance(each, pl.DataFrame | pl.Series | pa.Buffer | pa.RecordBatch)
        ]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert held == []
