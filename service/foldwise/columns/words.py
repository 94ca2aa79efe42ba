"""What counts as a word in a text column, whatever its script."""

import re

import pandas as pd

# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han put no spaces between words, and Korean joins
# its endings to them.
_UNSPACED = (
    r"\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"
    r"\uff66-\uff9f\U00020000-\U0003ffff"
)
_EMOJI = r"\u2600-\u27bf\u2b50\U0001f300-\U0001faff"
# `\w` leaves out accents and vowel signs, which would cut Hebrew, Arabic and Indic words apart.
_MARKS = r"\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0900-\u0963\u0966-\u0dff\u200c"

WORD = rf"(?:[^\W{_UNSPACED}]+|[{_MARKS}]+)+|[{_UNSPACED}{_EMOJI}]"
"""A `token_pattern`: a word of any length, one character of an unspaced script, or one emoji."""

_SAMPLE = 200
_LEAST_SHARE = 0.02


def has_unspaced_script(texts: pd.Series) -> bool:
    """Whether pairs of tokens are needed, because single characters stand in for words."""
    present = texts.dropna()
    sample = present.iloc[:: len(present) // _SAMPLE + 1].tolist()
    found = sum(bool(re.search(f"[{_UNSPACED}]", text)) for text in sample)
    return found > _LEAST_SHARE * len(sample)
