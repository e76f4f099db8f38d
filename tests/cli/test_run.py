import io
import shlex
import subprocess
import sys
from datetime import date

import pytest

from pipeline.cli import main
from pipeline.steps import ingest
from tests.steps.fixtures import first_run, shop  # noqa: F401
from tests.steps.shop import chat_users, refresh, runs, site_files, traffic, write_shop
from tests.support.projects import write_files, write_project


@pytest.fixture
def board(tmp_path, monkeypatch):
    write_project(tmp_path, {"schedule": "manual", "sources": {"runs": "runs/*.csv"}}, {"runs/1.csv": runs()})
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_a_run_shows_progress_then_each_answer_then_the_address_and_nothing_else(tmp_path, capfd, recwarn):
    write_shop(tmp_path)
    assert main(["run", "-c", str(tmp_path / "readout.yaml")]) == 0
    out, err = capfd.readouterr()
    lines = out.splitlines()
    assert lines[0] == "Read requests: 40 rows (40 stored)"
    assert all(any(line.startswith(f"  {name}: ") for line in lines) for name in ("chat", "fixes", "Costs"))
    assert lines[-1] == f"Site: {(tmp_path / 'site/index.html').as_uri()}"
    assert (err, recwarn.list) == ("", [])


@pytest.mark.slow
def test_a_run_loads_no_dagster_and_with_nothing_new_starts_no_chart_engine(shop):  # noqa: F811
    script = (
        "import sys; from pipeline.cli import main; from reports.charts import engine; engine.start = None; "
        "main(['run']); print(*sys.modules, file=sys.stderr)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=shop, capture_output=True, text=True, check=True)
    assert "No report has changed." in done.stdout
    unused = {"dagster", "pandas", "boto3", "scipy", "vl_convert", "pipeline.decisions"}
    assert not unused & set(done.stderr.split())


def test_a_failed_source_exits_with_2_and_still_publishes(board, capsys):
    main(["run"])
    write_files(board, {"runs/2.csv": "id,when\n1,2\n"})
    assert main(["run"]) == 2
    out, err = capsys.readouterr()
    assert "fixes (out of date)" in out
    assert out.splitlines()[-1].startswith("Site: ")
    assert "runs/2.csv" in err
    assert "Traceback" not in err


def test_an_unexpected_failure_exits_with_1_and_shows_no_secret(board, capsys, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("lost https://hooks.example/SECRET")

    write_project(board, {"notify": {"webhook": "https://hooks.example/SECRET"}})
    monkeypatch.setattr("pipeline.health.webhook.post", lambda *_: None)
    monkeypatch.setattr(ingest, "sync_table", fail)
    monkeypatch.setenv("READOUT_DEBUG", "1")
    assert main(["run"]) == 1
    err = capsys.readouterr().err
    assert "RuntimeError: lost ***" in err
    assert "SECRET" not in err


def test_an_interrupted_run_exits_with_130_and_leaves_no_lock(board, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(ingest, "sync_table", interrupt)
        assert main(["run"]) == 130
    assert main(["run"]) == 0


def test_a_backfill_names_its_days_to_each_timed_table(board, monkeypatch):
    asked, sync = {}, ingest.sync_table

    def noting(project, store, table, **options):
        asked[table] = options["days"]
        return sync(project, store, table, **options)

    monkeypatch.setattr(ingest, "sync_table", noting)
    assert main(["run", "--from", "2025-03-01", "--to", "2026-03-05"]) == 0
    assert (asked["runs"], asked["cards"]) == ((date(2025, 3, 1), date(2026, 3, 5)), None)
    assert main(["run"]) == 0
    assert asked["runs"] is None


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--to", "2026-03-01"], "needs --from"),
        (["--from", "2026-03-02", "--to", "2026-03-01"], "is after --to"),
        (["--from", "3/2/2026"], "--from"),
        (["--from", "2026-03-02", "--rebuild", "--yes"], "reads every day"),
        (["--rebuild"], "--yes"),
        (["--preview", "site"], "another folder"),
    ],
)
def test_a_wrong_request_is_refused_before_anything_is_touched(board, capsys, arguments, advice):
    assert main(["run", *arguments]) == 2
    assert advice in capsys.readouterr().err
    assert not (board / ".readout").exists()


def test_only_a_confirmed_rebuild_forgets_a_file_that_is_gone(tmp_path, monkeypatch):
    write_shop(tmp_path)
    write_files(tmp_path, traffic(1))
    refresh(tmp_path)
    (tmp_path / "requests/chat-0.csv").unlink()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pipeline.cli.run.is_interactive", lambda: True)
    monkeypatch.setattr(sys, "stdin", io.StringIO("n\ny\n"))
    assert (main(["run", "--rebuild"]), chat_users(tmp_path)) == (1, 80)
    assert (main(["run", "--rebuild"]), chat_users(tmp_path)) == (0, 40)


def test_a_preview_leaves_the_site_the_store_and_the_database_alone(board):
    main(["run"])
    site, catalog = site_files(board), (board / ".readout/catalog.sqlite").read_bytes()
    write_files(board, {"runs/2.csv": runs(6)})
    write_project(board, {"sources": {"runs": "runs/*.csv"}, "database": "sqlite:///shared.db"})
    assert main(["run", "--preview", "preview"]) == 0
    assert not (board / "shared.db").exists()
    assert (board / "preview/experiments/fixes/report.json").read_bytes() != site["experiments/fixes/report.json"]
    assert (site_files(board), (board / ".readout/catalog.sqlite").read_bytes()) == (site, catalog)


def test_a_preview_forgets_a_file_that_an_earlier_preview_read(board):
    report = "experiments/fixes/report.json"
    main(["run", "--preview", "first"])
    write_files(board, {"runs/2.csv": runs(6)})
    main(["run", "--preview", "second"])
    (board / "runs/2.csv").unlink()
    main(["run", "--preview", "third"])
    first, second, third = ((board / name / report).read_bytes() for name in ("first", "second", "third"))
    assert first == third != second


def test_a_preview_runs_no_command_from_the_project_file(board):
    write_project(board, {"sources": {"runs": "runs/*.csv"}, "analyst": {"command": ["touch", "ran"]}})
    assert main(["run", "--preview", "preview"]) == 0
    assert not (board / "ran").exists()
    main(["run"])
    assert (board / "ran").exists()


def test_a_preview_gives_its_own_address_and_a_command_that_compares_it_and_tells_no_webhook(
    board, capsys, monkeypatch
):
    main(["run"])
    shared = {"site_url": "https://reports.example", "notify": {"webhook": "https://hooks.example/1"}}
    write_project(board, {"sources": {"runs": "runs/*.csv"}, **shared}, {"runs/2.csv": runs(6)})
    posted = []
    monkeypatch.setattr("pipeline.health.webhook.post", lambda *message: posted.append(message))
    capsys.readouterr()
    assert main(["run", "--preview", "my preview"]) == 0
    *_, advice, address = capsys.readouterr().out.splitlines()
    assert (address, posted) == (f"Preview: {(board / 'my preview/index.html').as_uri()}", [])
    assert main([*shlex.split(advice.partition(": readout ")[2]), "--exit-code"]) == 1


def test_a_run_publishes_although_nobody_reads_its_output(board, monkeypatch):
    def closed(*_, **__):
        raise BrokenPipeError

    monkeypatch.setattr("pipeline.cli.run.say", closed)
    main(["run"])
    assert main(["status"]) == 0
