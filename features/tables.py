"""The one reader of users' CSV files, as trackers write them and as spreadsheets save them."""

import csv
import math
import re
import unicodedata
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched, islice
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
        if missing := [name for name in required if name not in header.names]:
            found = _listed([name for name in header.names if name]) or "none"
            raise InputError(f"{path} has no column named {_listed(missing)}. Its columns are: {found}.")
        asked: dict[str, Kind] = {**required, **(optional or {})}
        kinds: dict[str, Kind] = {name: kind for name, kind in asked.items() if name in header.names}
        if repeated := [name for name in kinds if header.names.count(name) > 1]:
            raise InputError(f"{path} has more than one column named {_listed(repeated)}.")
        # Numbers come first, so that a batch of them converts in one call.
        numeric: dict[str, Kind] = {name: kind for name, kind in kinds.items() if kind != "text"}
        text = [name for name, kind in kinds.items() if kind == "text"]
        lines: list[int] = []
        numbers = [np.empty((0, len(numeric)))]
        words: list[list[str]] = []
        for batch in batched(_rows(path, file, header, [*numeric, *text]), ROWS_PER_BATCH, strict=False):
            batch_lines, rows = zip(*batch, strict=True)
            lines += batch_lines
            cells = [row[: len(numeric)] for row in rows]
            numbers.append(_numbers(path, cells, batch_lines, numeric, header))
            words += [row[len(numeric) :] for row in rows]
    index = pd.Index(lines, name="line", dtype=int)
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
            cells = next(csv.reader([content], delimiter=separator, skipinitialspace=True), [])
            written = ["_".join(cell.split()) for cell in cells]
            # Case is kept only where it tells two columns apart, as with OpenFace's x_0 (pixels) and X_0 (mm).
            spellings = set(written)
            names = [name if name.casefold() in spellings else name.casefold() for name in written]
            matches = len(expected.intersection(names))
            rank = (matches, sum(map(bool, names)))
            if matches == len(expected):
                return Header(line, separator, names)
            if rank > best_rank:
                best, best_rank = Header(line, separator, names), rank
    return best


def _rows(path: Path, file: TextIO, header: Header, wanted: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    positions = [header.names.index(name) for name in wanted]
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
        yield line, [row[position] for position in positions]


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
