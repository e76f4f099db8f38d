"""The files under decisions/. Readout writes each one once, and never changes it."""

import json
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import xxhash
import yaml

from pipeline.config.project import Project
from pipeline.config.validation import validate
from pipeline.config.yaml_text import parse_yaml
from pipeline.errors import UserError
from reports import paths
from reports.kinds import KINDS
from reports.models.decision import DecisionRecord

FOLDER = KINDS["decision"].project_folder

_MOST_BYTES = 2**20
_EDITABLE = ("by", "why", "checksum")
_HEADER = "# Written by `readout decide`. You may reword `by` and `why`; an edit to anything else is flagged.\n"


@dataclass(frozen=True)
class DecisionFile:
    name: str  # from the project's folder
    record: DecisionRecord
    edited: bool


def read_decisions(project: Project) -> tuple[list[DecisionFile], list[str]]:
    """Returns the decisions, newest first, and what is wrong with each file that cannot be read."""
    files, problems = [], []
    for path in sorted((project.folder / FOLDER).rglob("[!.]*")):
        if path.suffix.lower() in (".yaml", ".yml") and not path.is_dir():
            try:
                files.append(_read(path, path.relative_to(project.folder).as_posix()))
            except UserError as mistake:
                problems.append(str(mistake).partition("\n")[0])
    # Within one second, a later file has a higher number, and so a name that is no shorter.
    files.sort(key=lambda file: (file.record.decided_at, len(file.name), file.name), reverse=True)
    return files, problems


def write_decision(project: Project, record: DecisionRecord) -> Path:
    content = {key: _rounded(value) for key, value in record.model_dump(mode="json", exclude_defaults=True).items()}
    text = _HEADER + yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
    text += f'checksum: "{_checksum(parse_yaml(text, record.name).value)}"\n'
    if len(text.encode()) > _MOST_BYTES:
        raise UserError(f"The decision would take over {_MOST_BYTES >> 20} MB. Shorten --why, and link to the rest.")
    stem = f"{record.decided_at.astimezone(project.zone):%Y-%m-%d}-{paths.readable(record.name)}"
    names = (f"{stem}-{number}.yaml" if number > 1 else f"{stem}.yaml" for number in count(1))
    path = next(path for name in names if not (path := project.folder / FOLDER / name).exists())
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("xb") as file:
            file.write(text.encode())
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from None
    return path


def _read(path: Path, name: str) -> DecisionFile:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {name}: {error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise UserError(f"{name} is over {_MOST_BYTES >> 20} MB, which no decision is.")
    document = parse_yaml(data, name)
    if not isinstance(content := document.value, dict) or "figures" not in content:
        raise UserError(f"{name} is not a whole decision. Restore it, or delete it and use `readout decide`.")
    fields = {key: value for key, value in content.items() if key != "checksum"}
    record = validate(DecisionRecord, replace(document, value=fields))
    return DecisionFile(name, record, edited=content.get("checksum") != _checksum(content))


def _checksum(content: dict[str, Any]) -> str:
    """It is taken of the values, so that comments, line ends and a formatter's quotes do not count as edits."""
    frozen = {key: value for key, value in content.items() if key not in _EDITABLE}
    return xxhash.xxh3_64_hexdigest(json.dumps(frozen, sort_keys=True).encode())


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_rounded(each) for each in value]
    return float(f"{value:.6g}") if isinstance(value, float) else value


class _Dumper(yaml.SafeDumper):
    """Puts each variant's figures on one line, and quotes any text that could be read as something else."""

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        is_flat = not any(isinstance(value, dict | list) for value in mapping.values())
        return super().represent_mapping(tag, mapping, flow_style=is_flat)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        is_word = value[:1].isalpha() and value.lower() not in ("true", "false", "null")
        return super().represent_scalar(tag, value, '"' if tag.endswith(":str") and not is_word else style)
