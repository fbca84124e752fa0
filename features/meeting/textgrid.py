"""Praat's TextGrid text files.

The long and the short form are one sequence of numbers, quoted texts and flags. Everything else is decoration.
"""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from .tiers import Tier, intervals

TOKEN = re.compile(
    r'"(?P<text>(?:[^"]++|"")*+)"|!.*|\[[^\]\n]*\]|(?<![^\s=])(?P<number>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?!\S)'
)


def read_textgrid(path: Path) -> tuple[list[Tier], tuple[float, float]]:
    """The interval tiers of a long or short TextGrid in UTF-8 or UTF-16, and the span that the file covers."""
    content = path.read_bytes()
    not_one = InputError(f"{path} is not a TextGrid in UTF-8 or UTF-16. In Praat, use 'Save as text file'.")
    try:
        wide = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
        tokens = _tokens(content.decode("utf-16" if wide else "utf-8-sig").replace("\r", "\n"))
    except UnicodeDecodeError:
        raise not_one from None
    if not str(next(tokens, "")).startswith("ooTextFile") or next(tokens, "") != "TextGrid":
        raise not_one
    where, tiers = "its header", []

    def take[T](kind: type[T]) -> T:
        if not isinstance(token := next(tokens, None), kind):
            raise InputError(f"{path} {'breaks off' if token is None else 'is damaged'} in {where}. Save it again.")
        return token

    span = take(float), take(float)
    for number in range(1, int(take(float)) + 1):
        where = f"tier {number}"
        kind, name = take(str), take(str).strip()
        where = f"the tier {name[:40]!r}"
        _, _, count = take(float), take(float), int(take(float))
        if kind == "IntervalTier":
            tiers.append(Tier(name, intervals([(take(float), take(float), take(str)) for _ in range(count)])))
        else:
            for _ in range(count):
                take(float), take(str)  # pyright: ignore[reportUnusedExpression]
    if next(tokens, None) is not None:
        raise InputError(f"{path} goes on after {where}, which it counts as its last. Save it again in Praat.")
    if len({tier.name for tier in tiers}) < len(tiers):
        raise InputError(f"{path} has two tiers of the same name. Rename one in Praat.")
    return tiers, span


def _tokens(text: str) -> Iterator[str | float]:
    for match in TOKEN.finditer(text):
        if match["text"] is not None:
            yield match["text"].replace('""', '"')
        elif match["number"]:
            yield float(match["number"])
