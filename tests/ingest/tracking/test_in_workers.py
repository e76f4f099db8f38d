import dask
import pytest
from distributed import LocalCluster

from pipeline.ingest.tracking import in_workers, reading
from tests.support.logs import Logs, requests
from tests.support.machine import free_port

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address():
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, threads_per_worker=2, worker_dashboard_address=None, **options) as local:
        yield local.scheduler_address


def three_files(folder, address, monkeypatch):
    monkeypatch.setattr(reading, "_GROUP_FILES", 1)
    logs = Logs(folder, cluster=address)
    for name, hours in {"a.csv": (1, 25), "b.jsonl.gz": (2, 26), "copy.csv": (1, 25)}.items():
        logs.write(name, requests(*hours))
    return logs


@pytest.mark.parametrize("workers_see_the_files", [True, False])
def test_new_files_are_read_where_they_can_be_and_give_the_same_rows(
    tmp_path, address, monkeypatch, workers_see_the_files
):
    logs, read_here, read_all = three_files(tmp_path, address, monkeypatch), [], reading.FileReader.read_all
    monkeypatch.setattr(reading.FileReader, "read_all", lambda *given: read_here.extend(given[1]) or read_all(*given))
    if not workers_see_the_files:
        monkeypatch.setattr(in_workers, "is_current", lambda found: False)
    assert logs.sync().account.merged == 2
    assert (logs.hours(), len(read_here)) == ([1, 2, 25, 26], 0 if workers_see_the_files else 3)
    logs.append("a.csv", requests(27))
    assert logs.sync().intake.rows_read == 1


def test_a_bad_file_on_a_worker_fails_its_source_and_stores_nothing(tmp_path, address, monkeypatch):
    logs = three_files(tmp_path, address, monkeypatch)
    logs.write("bad.csv", "time\n2026-03-01\n")
    assert "logs/bad.csv" in logs.try_sync().failure
    assert logs.hours() == []


def test_logs_are_still_read_while_the_cluster_is_down(tmp_path, monkeypatch):
    logs = three_files(tmp_path, f"tcp://127.0.0.1:{free_port()}", monkeypatch)
    with dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        logs.sync()
    assert logs.hours() == [1, 2, 25, 26]
