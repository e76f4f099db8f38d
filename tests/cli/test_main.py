import subprocess
import sys

import pytest

from pipeline.cli import COMMANDS, main
from pipeline.version import VERSION

HEAVY = {"dagster", "polars", "pandas", "numpy", "scipy", "altair", "sqlalchemy", "boto3", "pydantic", "fastapi"}


def test_the_version_is_printed(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"readout {VERSION}\n"


def test_help_lists_every_command_and_imports_no_heavy_library():
    script = "import sys; from pipeline.cli import main; main(['--help']); print(*sys.modules, file=sys.stderr)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert all(name in done.stdout for names in COMMANDS.values() for name in names)
    assert not HEAVY & set(done.stderr.split())


def test_a_misspelt_command_exits_with_2_and_suggests_the_right_one(capsys):
    assert main(["stauts"]) == 2
    assert "'status'" in capsys.readouterr().err


def test_a_users_mistake_exits_with_2_and_no_traceback(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("READOUT_CONFIG", str(tmp_path / "[red]missing.yaml"))
    assert main(["status"]) == 2
    error = capsys.readouterr().err
    assert "[red]missing.yaml" in error
    assert "Traceback" not in error


@pytest.mark.parametrize("debug", ["", "1"])
def test_any_other_failure_exits_with_1_and_is_one_line_unless_asked(capsys, monkeypatch, debug):
    def fail(path):
        raise RuntimeError("out of luck\nand many details")

    monkeypatch.setenv("READOUT_DEBUG", debug)
    monkeypatch.setattr("pipeline.config.load.load_project", fail)
    assert main(["status"]) == 1
    lines = capsys.readouterr().err.splitlines()
    assert lines[-1].startswith("Error: RuntimeError: out of luck")
    assert (len(lines) > 1) == bool(debug)


@pytest.mark.parametrize("words", [[], ["run"]])
def test_help_shows_no_value_for_a_flag(capsys, words):
    assert main([*words, "--help"]) == 0
    shown = capsys.readouterr().out
    assert "--help" in shown and "bool" not in shown
