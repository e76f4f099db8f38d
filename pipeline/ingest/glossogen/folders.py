"""Finding the runs in a folder, and reading the JSON files of one."""

# ruff: noqa: PTH116, PTH123  (pathlib would cost more than parsing the files does)

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import xxhash
from pydantic_core import from_json

from pipeline.config.keyed_files import BUILT_IN, KeyedFile
from pipeline.errors import UserError

# In order of precedence, each with the derivation_type that it gives.
MANIFESTS = {
    "fork_manifest.json": "fork",
    "cross_run_replace_manifest.json": "cross_run_replace_agent",
    "replace_manifest.json": "replace_agent",
}
LABELS, REPLACED_KNOBS, STREAM = "labels.json", "replace_config.json", "stream.json"
LARGEST_JSON = 256 * 2**20  # of a file, or of a line

_RUN_NAME = re.compile(r"[0-9]{1,10}(_[0-9]+)?")

Shape = TypeVar("Shape", dict[str, Any], list[Any])


@dataclass(frozen=True)
class KeyedFiles:
    by_file: dict[str, list[tuple[str, KeyedFile]]]  # the metrics that each file gives
    digest: str

    @classmethod
    def declared(cls, keyed_files: Mapping[str, KeyedFile]) -> "KeyedFiles":
        by_file: dict[str, list[tuple[str, KeyedFile]]] = {}
        for metric, keyed in (BUILT_IN | dict(keyed_files)).items():
            by_file.setdefault(keyed.file or f"{metric}.json", []).append((metric, keyed))
        return cls(by_file, xxhash.xxh3_64_hexdigest(repr(by_file).encode()))


@dataclass(frozen=True)
class RunFolder:
    scenario: str
    name: str
    path: str
    files: frozenset[str]  # those that we read
    keyed: KeyedFiles = field(repr=False)

    @property
    def run_id(self) -> str:
        return f"{self.scenario}/{self.name}"

    @property
    def epoch(self) -> int:
        return int(self.name.partition("_")[0])

    @cached_property
    def signature(self) -> str:
        """Changes whenever reading the run would give something else."""
        seen = [self.keyed.digest]
        for name in sorted(self.files):
            with suppress(OSError):
                status = os.stat(f"{self.path}/{name}")
                seen.append(f"{name} {status.st_size} {status.st_mtime_ns}")
        return xxhash.xxh3_64_hexdigest(" ".join(seen).encode())


def find_runs(root: Path, keyed_files: Mapping[str, KeyedFile] | None = None) -> list[RunFolder]:
    """Each `<scenario>/<epoch>[_n]/` that holds `<scenario>.jsonl`, in name order."""
    if not root.is_dir():
        raise UserError(f"There is no folder {root}. Name the one that holds <scenario>/<epoch>/<scenario>.jsonl.")
    keyed = KeyedFiles.declared(keyed_files or {})
    runs = []
    for scenario in filter(str.isprintable, sorted(_listing(str(root)))):
        log = f"{scenario}.jsonl"
        wanted = frozenset({log, f"{scenario}_report.json", LABELS, REPLACED_KNOBS, STREAM, *MANIFESTS, *keyed.by_file})
        for name in filter(_RUN_NAME.fullmatch, sorted(_listing(f"{root}/{scenario}"))):
            path = f"{root}/{scenario}/{name}"
            files = wanted.intersection(_listing(path, unreadable=[log]))
            if log in files:
                runs.append(RunFolder(scenario, name, path, files, keyed))
    return runs


def _listing(path: str, unreadable: list[str] | None = None) -> list[str]:
    try:
        return os.listdir(path)  # noqa: PTH208
    except (NotADirectoryError, FileNotFoundError):
        return []
    except OSError:
        # A run that we may not open is still a run: reading it will count it as a problem.
        return unreadable or []


class FolderProblem(NamedTuple):
    folder: int  # its place among those that were read
    file: str
    line: int | None
    reason: str


class RunFiles:
    """One run's files. A bad line or file is noted, and loses only itself."""

    def __init__(self, folder: RunFolder, place: int, problems: list[FolderProblem]) -> None:
        self.folder, self.place, self._problems = folder, place, problems

    def note(self, name: str, reason: str, line: int | None = None) -> None:
        self._problems.append(FolderProblem(self.place, f"{self.folder.run_id}/{name}", line, reason))

    def json(self, name: str, *shapes: type[Shape]) -> Shape | None:
        if name not in self.folder.files:
            return None
        try:
            with open(f"{self.folder.path}/{name}", "rb", buffering=0) as file:
                if os.fstat(file.fileno()).st_size > LARGEST_JSON:
                    self.note(name, f"the file is larger than {LARGEST_JSON >> 20} MB")
                    return None
                value = from_json(file.readall().removeprefix(BOM_UTF8))
        except OSError as error:
            self.note(name, f"the file cannot be opened: {error.strerror}")
        except ValueError:
            self.note(name, "the file is not valid JSON")
        else:
            if isinstance(value, shapes):
                return value
            self.note(name, f"the file is not a JSON {'list' if shapes[0] is list else 'object'}")
        return None

    def lines(self, name: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """The objects of a JSON Lines file, with their line numbers. Raises OSError."""
        with open(f"{self.folder.path}/{name}", "rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(LARGEST_JSON), b""), 1):
                try:
                    value = from_json(line.removeprefix(BOM_UTF8))
                except ValueError:
                    # A last line without its end is still being written.
                    if line.strip() and line.endswith(b"\n"):
                        self.note(name, "the line is not valid JSON", number)
                    continue
                if isinstance(value, dict):
                    yield number, value
                else:
                    self.note(name, "the line is not a JSON object", number)
