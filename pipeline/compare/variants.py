"""The variants of a file, and which of them is the baseline."""

import polars as pl

from pipeline.compare.options import CompareOptions
from pipeline.compare.sheet import Sheet
from pipeline.config.spelling import snake_case
from pipeline.errors import UserError, did_you_mean
from pipeline.traffic.baseline import baseline_by_name
from reports.formats import count, some


def variants_of(sheet: Sheet, most: int) -> list[str]:
    variants = sheet.rows["variant"].unique().cast(pl.String).sort().to_list()
    if not 2 <= len(variants) <= most:
        raise UserError(
            f"The --variant column has {count(len(variants), 'distinct value')}, and a comparison takes 2 to {most}. "
            "Name the column that says which variant each row belongs to."
        )
    return variants


def variant_named(name: str, variants: list[str]) -> str:
    for variant in [name] if name in variants else variants:
        if snake_case(variant) == snake_case(name):
            return variant
    raise UserError(f"There is no variant {name!r}.{did_you_mean(name, variants)} The file has {some(variants, 20)}.")


def baseline_of(variants: list[str], options: CompareOptions, notes: list[str]) -> str | None:
    """The one that the user names, or else one named like a baseline, which is then said in `notes`."""
    if options.baseline is not None:
        return variant_named(options.baseline, variants)
    if baseline := baseline_by_name(variants):
        notes.append(f"The baseline is {baseline}, going by its name. If it is not, add `--baseline VARIANT`.")
    elif options.fail_if_worse:
        raise UserError(f"--fail-if-worse needs --baseline, which may be {some(variants, 20)}.")
    return baseline
