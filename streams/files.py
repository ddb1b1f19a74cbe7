"""Reads CSV files into one site's readings, in the order in which the pipeline takes them."""

import csv
import difflib
import math
import re
import time
import unicodedata
from array import array
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from streams import records
from streams.errors import Refused, UserError, brief
from streams.readings import Reading, checked
from streams.records import Output
from streams.site import Site, Source
from streams.times import FURTHEST_AHEAD_S, parse_time

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_NO_VALUE = frozenset(["", "nan", "na", "n/a", "#n/a", "null"])
# Each reading is a row of floats: time, source, file, line, and then its values.
_MOST_FIELDS = 3
_ROW = 4 + _MOST_FIELDS


class _Row(NamedTuple):
    cells: list[str]
    # Where it starts, since a quoted cell may hold line breaks.
    line: int
    # As it stands in the file.
    text: str


class FileReadings:
    """Rows may come in any order and files may overlap. Readings are held packed, at 56 bytes each."""

    def __init__(self, site: Site, paths: Sequence[Path]):
        self.site = site
        self.paths = paths
        self.rejected: list[Output] = []
        # A file's name need not be valid UTF-8, and a record must be.
        self._names = [str(path).encode(errors="backslashreplace").decode() for path in paths]
        self._sources = list(site.sources.values())
        self._headers: dict[Path, list[str]] = {}
        self._rows = array("d")
        self._latest_s = time.time() + FURTHEST_AHEAD_S
        for number, path in enumerate(paths):
            self._read(number, path)
        if not self._rows:
            if self.rejected:
                first = self.rejected[0].record
                raise UserError(f"no readings: {first['origin']}: {first['reason']}")
            raise UserError(f"no readings: {', '.join(self._names)}: no values under the site's columns")

    def __len__(self) -> int:
        return len(self._rows) // _ROW

    def __iter__(self) -> Iterator[tuple[Reading, str]]:
        """Each reading, with the file and line that it came from."""
        rows = np.frombuffer(self._rows).reshape(-1, _ROW)
        for index in np.lexsort((rows[:, 1], rows[:, 0])):
            time_s, rank, file, line, *numbers = rows[index].tolist()
            source = self._sources[int(rank)]
            values = {field: x for field, x in zip(source.columns, numbers, strict=False) if not math.isnan(x)}
            yield Reading(source.name, time_s, values), f"{self._names[int(file)]}:{int(line)}"

    def require_all_columns(self) -> None:
        for source in self._sources:
            headers = [header for path, header in self._headers.items() if _belongs(path, source)]
            if not headers:
                raise UserError(f"{source.name}: no file's name matches files = {source.files!r}")
            names = [name for header in headers for name in header]
            for column in source.columns.values():
                if composed(column) not in names:
                    where = ", ".join(str(path) for path in self._headers if _belongs(path, source))
                    raise UserError(f"{where}: no column {column!r} for {source.name}; {_nearest(column, names)}")

    def _read(self, number: int, path: Path) -> None:
        with closing(csv_rows(path)) as rows:
            first = next(rows, None)
            if first is None:
                raise UserError(f"{path}: the file is empty")
            header = self._headers[path] = [composed(name) for name in first.cells]
            lowered = [name.lower() for name in header]
            if lowered.count("time") != 1:
                raise UserError(
                    f"{path}:{first.line}: the first row must name the columns, separated by commas, "
                    f"with one called time; it reads {brief(first.text)}"
                )
            time_index, wanted = lowered.index("time"), self._find_columns(path, header)
            for row in rows:
                self._read_row(row, len(header), time_index, wanted, number)

    def _find_columns(self, path: Path, header: list[str]) -> dict[int, dict[str, int]]:
        """For each source's rank, the index of each of its fields."""
        owners = {rank: source for rank, source in enumerate(self._sources) if _belongs(path, source)}
        known = {composed(column) for source in self._sources for column in source.columns.values()}
        spare = {name.casefold(): name for name in header if name not in known and name.lower() != "time"}
        wanted: dict[int, dict[str, int]] = {}
        for rank, source in owners.items():
            for field, written in source.columns.items():
                column = composed(written)
                if header.count(column) > 1:
                    raise UserError(f"{path}: two columns are called {column!r}")
                if column in header:
                    wanted.setdefault(rank, {})[field] = header.index(column)
                elif column.casefold() in spare:
                    # Skipping it could lose a file's readings unseen. Taking it could mistake a count n for north.
                    raise UserError(
                        f"{path}: column {spare[column.casefold()]!r} differs only in case from {source.name}'s "
                        f"{column!r}; spell them alike, or set files to keep {source.name} out of this file"
                    )
        if not wanted:
            raise UserError(f"{path}: no station or driver takes a column from this file; {self._why(path, header)}")
        return wanted

    def _why(self, path: Path, header: list[str]) -> str:
        """Why nothing is taken from a file."""
        sources = [*self.site.stations.values(), *self.site.drivers.values()]
        owners = [source for source in sources if _belongs(path, source)]
        barred = [source for source in sources if set(map(composed, source.columns.values())) & set(header)]
        if barred or not owners:
            patterns = (f"{source.files!r} of {source.name}" for source in barred or sources)
            return f"its name does not match files = {' or '.join(patterns)}"
        column = next(iter(owners[0].columns.values()))
        return f"{owners[0].name} needs {column!r}, and {_nearest(column, header)}"

    def _read_row(self, row: _Row, width: int, time_index: int, wanted: dict[int, dict[str, int]], file: int) -> None:
        cells, line, text = row

        def reject(source: str | None, refusal: Refused) -> None:
            origin = f"{self._names[file]}:{line}"
            self.rejected.append(records.rejected(self.site.name, source, str(refusal), origin, text.encode()))

        try:
            # A row cut short may end in half a number, and a longer one may hold a decimal comma.
            if len(cells) != width:
                raise Refused(f"the row has {len(cells)} cells and the header {width}")
            time_s = parse_time(cells[time_index], self.site.zone)
            if time_s > self._latest_s:
                raise Refused(f"time {brief(cells[time_index])} is in the future")
        except Refused as refusal:
            return reject(None, refusal)
        for rank, indices in wanted.items():
            source = self._sources[rank]
            try:
                values = [
                    _value(source, field, cells[indices[field]] if field in indices else "") for field in source.columns
                ]
            except Refused as refusal:
                reject(source.name, refusal)
                continue
            if not all(map(math.isnan, values)):
                self._rows.extend([time_s, rank, file, line, *values, *[math.nan] * (_MOST_FIELDS - len(values))])


def csv_rows(path: Path) -> Generator[_Row, None, None]:
    """The rows that are not blank."""
    held: list[str] = []

    def lines() -> Iterator[str]:
        for text in file:
            held.append(text)
            yield text

    line = 1
    with path.open(encoding="utf-8-sig", newline="") as file:
        try:
            for cells in csv.reader(lines(), strict=True, skipinitialspace=True):
                if any(cell.strip() for cell in cells):
                    yield _Row(cells, line, "".join(held).rstrip("\r\n"))
                line += len(held)
                held.clear()
        except UnicodeDecodeError:
            raise UserError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None
        except csv.Error as problem:
            raise UserError(f"{path}:{line}: not valid CSV ({problem}); check this row's quotes") from None


def composed(name: str) -> str:
    """An accent may be saved as part of its letter or after it."""
    return unicodedata.normalize("NFC", name.strip())


def _value(source: Source, field: str, cell: str) -> float:
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return math.nan
    return checked(source, field, float(cell) if _NUMBER.fullmatch(cell) else cell)


def _belongs(path: Path, source: Source) -> bool:
    return source.files is None or fnmatchcase(composed(path.name), composed(source.files))


def _nearest(column: str, names: list[str]) -> str:
    by_lowered = {name.lower(): name for name in names}
    near = difflib.get_close_matches(column.lower(), by_lowered, n=4, cutoff=0.0)
    return "the nearest are " + ", ".join(brief(by_lowered[name]) for name in near)
