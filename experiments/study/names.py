"""Finding a run's people, recordings and meetings under the names that a spreadsheet gives them."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import PureWindowsPath


def matches(ours: Iterable[str], theirs: Iterable[str], *, files: bool = False) -> dict[str, str]:
    """For each of our names, theirs. A looser spelling counts only where it leaves one name on each side.

    Spreadsheets drop leading zeros and people vary capitals. A file may be named without its folder or suffix.
    """
    spellings: list[Callable[[str], object]] = [lambda name: unicodedata.normalize("NFC", name), _loose]
    if files:
        spellings += [
            lambda name: _loose(PureWindowsPath(name).as_posix()),
            lambda name: tuple(map(_loose, _without_suffix(name).parts[-2:])),
            lambda name: _loose(_without_suffix(name).name),
        ]
    found: dict[str, str] = {}
    left, right = set(ours), set(theirs) - {""}
    for spell in spellings:
        sides = defaultdict(lambda: ([], []))
        for side, names in enumerate([left - set(found), right - set(found.values())]):
            for name in names:
                sides[spell(name)][side].append(name)
        found |= {mine[0]: other[0] for mine, other in sides.values() if len(mine) == len(other) == 1}
    return found


def listed(names: Iterable[object], most: int = 8) -> str:
    """Names for a message."""
    shown = list(dict.fromkeys(str(name)[:80] for name in names))
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def _loose(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).strip().casefold().removeprefix("'")
    return name.lstrip("0") or "0" if name.isdecimal() else name


def _without_suffix(name: str) -> PureWindowsPath:
    path = PureWindowsPath(name)
    return path.with_suffix("") if path.suffix[1:2].isalpha() and len(path.suffix) <= 5 else path
