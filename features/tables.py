"""The one reader of users' CSV files, as trackers write them and as spreadsheets save them."""

import csv
import functools
import math
import re
import unicodedata
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import batched, chain, islice
from pathlib import Path
from typing import Literal, NamedTuple, TextIO

import numpy as np
import pandas as pd

from .errors import InputError

type Kind = Literal["text", "number", "time"]

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 30
ROWS_PER_BATCH = 4096
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "-nan(ind)", "null", "none"})
CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d*)?)")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_table(
    path: str | Path, required: Mapping[str, Kind], optional: Mapping[str, Kind] | None = None
) -> pd.DataFrame:
    """Read the named columns of a CSV file. The index is the line number, for use in messages.

    Columns are asked for in lower case and matched whatever their case and padding. `text` is stripped and
    otherwise kept as written (`01`, `NA`), with "" for an empty cell. `number` and `time` (seconds, `6:19` or
    `00:06:19.5`) become floats, NaN for an empty cell. An optional column that the file lacks is left out.
    """
    path = Path(path)
    with _opened(path) as file:
        header = _find_header(file, required)
        places: dict[str, list[int]] = {}
        for position, name in enumerate(header.names):
            places.setdefault(name, []).append(position)
        if missing := [name for name in required if name not in places]:
            found = _listed([name for name in header.names if name]) or "none"
            raise InputError(f"{path} has no column named {_listed(missing)}. Its columns are: {found}.")
        asked: dict[str, Kind] = {**required, **(optional or {})}
        # Numbers come first, so that a batch of them converts in one call.
        numeric: dict[str, Kind] = {name: kind for name, kind in asked.items() if name in places and kind != "text"}
        text = [name for name, kind in asked.items() if name in places and kind == "text"]
        wanted = {name: places[name] for name in [*numeric, *text]}
        lines: list[int] = []
        numbers = [np.empty((0, len(numeric)))]
        words: list[list[str]] = []
        pending: list[str] = []
        # What a tracker wrote is read by NumPy, up to the first batch that needs more care.
        while not text and (pending := list(islice(file, ROWS_PER_BATCH))):
            if (block := _plain_numbers(pending, header, list(wanted.values()))) is None:
                break
            numbers.append(block)
            lines += range(header.line + len(lines) + 1, header.line + len(lines) + 1 + len(block))
        rest = _rows(path, chain(pending, file), header._replace(line=header.line + len(lines)), wanted)
        for batch in batched(rest, ROWS_PER_BATCH, strict=False):
            batch_lines, rows = zip(*batch, strict=True)
            lines += batch_lines
            cells = [row[: len(numeric)] for row in rows]
            numbers.append(_numbers(path, cells, batch_lines, numeric, header))
            words += [row[len(numeric) :] for row in rows]
    index = pd.Index(np.array(lines, int), name="line")
    table = pd.DataFrame(np.concatenate(numbers), index=index, columns=list(numeric), copy=False)
    for position, name in enumerate(text):
        table[name] = pd.Series([row[position].strip() for row in words], index=index, dtype=str)
    return table


def column_names(path: str | Path, expected: Collection[str]) -> list[str]:
    """The lower-case names in the file's header, which is the early row that holds most of `expected`."""
    with _opened(Path(path)) as file:
        return _find_header(file, expected).names


def require_filled(path: str | Path, table: pd.DataFrame, columns: Sequence[str]) -> None:
    """Refuse a table from `read_table` that has an empty cell in one of `columns`."""
    for name in columns:
        empty = np.flatnonzero(table[name].isna() | (table[name] == ""))
        if empty.size:
            raise InputError(f"{path}, line {table.index[empty[0]]}: {name} is empty.")


def parse_number(cell: str) -> float:
    """A number with a decimal point or comma; NaN for an empty cell. Raises ValueError for anything else."""
    cell = _narrow(cell).casefold()
    return math.nan if cell in MISSING else float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))


def parse_time(cell: str) -> float:
    """Seconds from `379.5`, `6:19.5` (minutes and seconds) or `00:06:19.5`. Raises ValueError for anything else."""
    if clock := CLOCK.fullmatch(_narrow(cell)):
        hours, minutes, seconds = clock.groups("0")
        return 3600 * int(hours) + 60 * int(minutes) + parse_number(seconds)
    return parse_number(cell)


def _narrow(cell: str) -> str:
    """A Japanese keyboard types full-width digits and marks."""
    return unicodedata.normalize("NFKC", cell).strip()


@contextmanager
def _opened(path: Path) -> Generator[TextIO]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. In a spreadsheet, save it as "CSV UTF-8".') from None
    except csv.Error as error:
        raise InputError(f"{path} is not a well-formed CSV file: {error}.") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _find_header(file: TextIO, expected: Collection[str]) -> Header:
    """The line and separator that give most of the expected names. Rows above it are titles."""
    expected = set(expected)
    best, best_rank = Header(0, ",", []), (0, 0)
    for line, content in enumerate(islice(file, HEADER_SEARCH_LINES), start=1):
        for separator in SEPARATORS:
            names = list(_names(content, separator))
            matches = len(expected.intersection(names))
            rank = (matches, sum(map(bool, names)))
            if matches == len(expected):
                return Header(line, separator, names)
            if rank > best_rank:
                best, best_rank = Header(line, separator, names), rank
    return best


@functools.lru_cache(maxsize=2 * len(SEPARATORS))  # a study's files share their header
def _names(line: str, separator: str) -> tuple[str, ...]:
    written = [
        "_".join(cell.split()) for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]
    # Case is kept only where it tells two columns apart, as with OpenFace's x_0 (pixels) and X_0 (mm).
    spellings = set(written)
    return tuple(name if name.casefold() in spellings else name.casefold() for name in written)


def _plain_numbers(lines: list[str], header: Header, places: Sequence[list[int]]) -> np.ndarray | None:
    """The wanted cells, if every line is whole and unquoted, and every such cell a number as Python writes it."""
    gaps = len(header.names) - 1
    if not gaps or any(len(found) > 1 for found in places):
        return None
    if any(line.count(header.separator) != gaps or '"' in line for line in lines):
        return None
    try:
        columns = [found[0] for found in places]
        return np.loadtxt(lines, delimiter=header.separator, comments=None, usecols=columns, ndmin=2)
    except ValueError:
        return None


def _rows(
    path: Path, file: Iterable[str], header: Header, wanted: Mapping[str, list[int]]
) -> Iterator[tuple[int, list[str]]]:
    positions = [found[0] for found in wanted.values()]
    repeated = {name: found for name, found in wanted.items() if len(found) > 1}
    width = len(header.names)
    reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True)
    for row in reader:
        if not any(map(str.strip, row)):
            continue
        line = header.line + reader.line_num
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"{path}, line {line}: {len(row)} cells under {width} headings. "
                f"Put quotes round a cell that holds {header.separator!r}."
            )
        row += [""] * (width - len(row))
        for name, found in repeated.items():  # py-feat writes `frame` as the index and again as a column
            if not _agree([row[position].strip() for position in found]):
                raise InputError(f"{path} has more than one column named {name}, and they differ in line {line}.")
        yield line, [row[position] for position in positions]


def _agree(cells: Sequence[str]) -> bool:
    return len({cell.removesuffix(".0") for cell in cells}) == 1


def _numbers(
    path: Path, cells: Sequence[Sequence[str]], lines: Sequence[int], kinds: Mapping[str, Kind], header: Header
) -> np.ndarray:
    try:
        return np.array(cells, dtype=float)
    except ValueError:  # Some cell is empty, a clock time, has a decimal comma or is wrong.
        columns = zip(kinds.items(), zip(*cells, strict=True), strict=True)
        return np.transpose([_column(path, name, kind, column, lines, header) for (name, kind), column in columns])


def _column(
    path: Path, name: str, kind: Kind, cells: Sequence[str], lines: Sequence[int], header: Header
) -> list[float]:
    with suppress(ValueError):
        return [float(cell or "nan") for cell in cells]
    parse = parse_time if kind == "time" else parse_number
    joined = "".join(cells)
    has_points, has_commas = "." in joined, "," in joined
    # A cell such as 1,234 may hold a thousands separator, unless the file or the column shows that it does not.
    comma_is_decimal = not has_points and (
        header.separator == ";" or any("," in cell and not THOUSANDS.fullmatch(cell.strip()) for cell in cells)
    )
    values = []
    for line, cell in zip(lines, cells, strict=True):
        if has_commas and not comma_is_decimal and "," in cell:
            raise InputError(
                f"{path}, line {line}: the comma in {name} = {cell.strip()[:40]!r} is ambiguous. "
                "Use one decimal mark and no thousands separators."
            )
        try:
            values.append(parse(cell))
        except ValueError:
            expected = "a time such as 379.5, 6:19.5 or 00:06:19.5" if kind == "time" else "a number"
            raise InputError(f"{path}, line {line}: {name} is {cell.strip()[:40]!r}, not {expected}.") from None
    return values


def _listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(name[:40] for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
