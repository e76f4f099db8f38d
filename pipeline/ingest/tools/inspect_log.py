"""The parts of an Inspect log that are read, from a `.eval` archive or from JSON."""

import sys
import zlib
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from pipeline.errors import UserError
from pipeline.ingest import limits
from pipeline.ingest.batch import SourceFile
from pipeline.ingest.unpack import open_unpacked, read_whole

if sys.version_info >= (3, 14):
    import zipfile

    from compression import zstd
else:
    from backports import zstd
    from backports.zstd import zipfile  # newer logs are packed with zstd

_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD)
_PIECE = 4096  # an archive may lie about sizes, and a larger piece could unpack to gigabytes at once
_DAMAGED = "it is damaged or cut short. If Inspect is still writing it, run again; else copy it again."


class _LogPart(BaseModel):
    """Other keys are ignored. Few runs read a log, so the validators are built when they are first needed."""

    model_config = ConfigDict(defer_build=True)


class Spec(_LogPart):
    eval_id: str | None = None
    run_id: str = ""
    task_id: str = ""
    created: str
    task: str
    model: str
    tags: list[str] | None = None
    task_args: dict[str, Any] = {}
    scorers: list[dict[str, Any]] | None = None
    model_args: dict[str, Any] = {}
    model_generate_config: dict[str, Any] = {}
    config: dict[str, Any] = {}


class Plan(_LogPart):
    steps: list[dict[str, Any]] = []
    config: dict[str, Any] = {}


class Usage(_LogPart):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None


class Stats(_LogPart):
    started_at: str | None = None
    completed_at: str | None = None
    model_usage: dict[str, Usage] = {}


class Value(_LogPart):
    value: Any = None
    sample_id: str | int | None = None


class Score(_LogPart):
    name: str
    scorer: str | None = None
    reducer: str | None = None
    metrics: dict[str, Value] = {}


class Reduction(_LogPart):
    scorer: str
    samples: list[Value] = []


class LogResults(_LogPart):
    total_samples: int = 0
    completed_samples: int = 0
    scores: list[Score] = []
    sample_reductions: list[Reduction] | None = None


class LogSample(_LogPart):
    id: str | int
    epoch: int | None = 1
    scores: dict[str, Value] | None = None
    error: Any = None
    metadata: dict[str, Any] | None = None
    model_usage: dict[str, Usage] = {}
    started_at: str | None = None
    total_time: float | None = None

    @property
    def errored(self) -> bool:
        return self.error is not None and not self.scores


class Log(_LogPart):
    status: str = "started"
    invalidated: bool = False
    eval: Spec
    plan: Plan = Field(default_factory=Plan)
    stats: Stats = Field(default_factory=Stats)
    results: LogResults | None = None
    samples: list[LogSample] | None = None
    reductions: list[Reduction] | None = None


def read_log(file: SourceFile, *, with_samples: bool) -> tuple[Log, dict[str, Any]]:
    """The log, and its header as it was written, for `columns` to reach into."""
    written = _from_archive(file, with_samples) if _is_archive(file) else _from_json(file)
    try:
        log = Log.model_validate(written if with_samples else _header(written))
    except ValidationError as error:
        place = next(iter(error.errors()[0]["loc"]), "eval")
        raise UserError(
            f"it is not an Inspect log: `{place}` is missing or has another shape. "
            "Name only the logs in the source's `path`, or remove `format`."
        ) from None
    return log, _header(written)


def _header(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    return {key: value for key, value in written.items() if key not in ("samples", "reductions")}


def _is_archive(file: SourceFile) -> bool:
    try:
        with file.path.open("rb") as packed:
            is_zip = packed.read(2) == b"PK"
    except OSError:  # reading it will say what is wrong
        return False
    if not is_zip or file.name.endswith(".eval"):
        return is_zip
    with open_unpacked(file.path, file.name) as stream:
        return stream.seekable()  # or else it is one JSON log, zipped


def _from_json(file: SourceFile) -> Any:
    data = read_whole(file.path, file.name, limits.JSON_DOCUMENT_BYTES)
    try:
        return from_json(data.decode(file.source.encoding, errors="replace").removeprefix("\ufeff"))
    except ValueError as error:
        raise UserError(
            f"it is not valid JSON ({error}). If Inspect is still writing it, run again. "
            "If it was saved as UTF-16, add `encoding: utf-16` to the source."
        ) from None


def _from_archive(file: SourceFile, with_samples: bool) -> Any:
    """Only the header and the summaries are unpacked. Until a run ends, both are in its journal."""
    try:
        with zipfile.ZipFile(file.path) as archive:
            names = list(dict.fromkeys(archive.namelist()))
            header = "header.json" if "header.json" in names else "_journal/start.json"
            journal = [name for name in names if name.startswith("_journal/summaries/") and name.endswith(".json")]
            summaries = ["summaries.json"] if "summaries.json" in names else journal
            if header not in names:
                raise UserError("it is a zip archive, but not an Inspect log. Name the .eval files themselves.")
            _check_sizes([archive.getinfo(name) for name in (header, *summaries)])
            samples = [sample for name in summaries if with_samples for sample in _member(archive, name)]
            return {**_member(archive, header), "samples": samples}
    except (zipfile.BadZipFile, zlib.error, zstd.ZstdError, EOFError, ValueError, TypeError, RuntimeError, OSError):
        raise UserError(_DAMAGED) from None


def _check_sizes(members: list[zipfile.ZipInfo]) -> None:
    if any(member.compress_type not in _METHODS for member in members):
        raise UserError("it is packed in a way that Inspect does not use. Name the log as Inspect wrote it.")
    packed, unpacked = sum(member.compress_size for member in members), sum(member.file_size for member in members)
    most = min(limits.JSON_DOCUMENT_BYTES, max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * packed))
    if unpacked > most:
        raise UserError(f"its summaries unpack to over {most // limits.MB} MB, which is the limit. Split the task.")


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    with archive.open(name) as member:
        return from_json(b"".join(iter(lambda: member.read(_PIECE), b"")))
