"""The former place of `pipeline.traffic.inference.wording`."""

from pipeline.traffic.inference.wording import definition_of, label_of, unit_of, unit_of_term

__all__ = ["definition_of", "label_of", "unit_of", "unit_of_term"]
