"""Headers and fixed words ignore case and surrounding space, and treat `-`, space and `_` alike."""

import re

SEPARATORS = r"[\s_-]+"


def snake_case(word: str) -> str:
    return re.sub(SEPARATORS, "_", word.strip().lower())
