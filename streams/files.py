"""Reads CSV files into one site's readings, in the order in which the pipeline takes them."""

import csv
import difflib
import math
import re
import time
from array import array
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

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


class FileReadings:
    """Rows may come in any order and files may overlap. Readings are held packed, at 56 bytes each."""

    def __init__(self, site: Site, paths: Sequence[Path]):
        self.site = site
        self.paths = paths
        self.rejected: list[Output] = []
        self._sources = list(site.sources.values())
        self._headers: dict[Path, list[str]] = {}
        self._rows = array("d")
        self._latest_s = time.time() + FURTHEST_AHEAD_S
        for number, path in enumerate(paths):
            self._read(number, path)
        if not self._rows:
            first = self.rejected[0].record if self.rejected else None
            cause = f"{first['origin']}: {first['reason']}" if first else ", ".join(map(str, paths))
            raise UserError(f"no readings: {cause}")

    def __len__(self) -> int:
        return len(self._rows) // _ROW

    def __iter__(self) -> Iterator[tuple[Reading, str]]:
        """Each reading, with the file and line that it came from."""
        rows = np.frombuffer(self._rows).reshape(-1, _ROW)
        for index in np.lexsort((rows[:, 1], rows[:, 0])):
            time_s, rank, file, line, *numbers = rows[index].tolist()
            source = self._sources[int(rank)]
            values = {field: x for field, x in zip(source.columns, numbers, strict=False) if not math.isnan(x)}
            yield Reading(source.name, time_s, values), f"{self.paths[int(file)]}:{int(line)}"

    def require_all_columns(self) -> None:
        for source in self._sources:
            headers = [header for path, header in self._headers.items() if _belongs(path, source)]
            if not headers:
                raise UserError(f"{source.name}: no file is named like {source.files!r}")
            names = [name for header in headers for name in header]
            for column in source.columns.values():
                if column not in names:
                    where = ", ".join(map(str, self.paths))
                    raise UserError(f"{where}: no column {column!r} for {source.name}; {_nearest(column, names)}")

    def _read(self, number: int, path: Path) -> None:
        with path.open(encoding="utf-8-sig", newline="") as file:
            table = csv.reader(file, strict=True, skipinitialspace=True)
            try:
                rows = (row for row in table if any(cell.strip() for cell in row))
                header = self._headers[path] = [name.strip() for name in next(rows, [])]
                time_index, wanted = self._find_columns(path, header)
                for row in rows:
                    self._read_row(row, header, time_index, wanted, number, table.line_num)
            except UnicodeDecodeError:
                raise UserError(f"{path}: not UTF-8 text; save it as CSV in UTF-8") from None
            except csv.Error as problem:
                raise UserError(f"{path}:{table.line_num}: not valid CSV: {problem}") from None

    def _find_columns(self, path: Path, header: list[str]) -> tuple[int, dict[int, dict[str, int]]]:
        """The time's index, and for each source's rank the index of each of its fields."""
        lowered = [name.lower() for name in header]
        if not header:
            raise UserError(f"{path}: the file is empty")
        if lowered.count("time") != 1:
            raise UserError(
                f"{path}: the first row must name the columns, separated by commas, with one called time; "
                f"it reads {brief(','.join(header))}"
            )
        wanted = {}
        for rank, source in enumerate(self._sources):
            found = {field: column for field, column in source.columns.items() if column in header}
            if found and _belongs(path, source):
                for column in found.values():
                    if header.count(column) > 1:
                        raise UserError(f"{path}: two columns are called {column!r}")
                wanted[rank] = {field: header.index(column) for field, column in found.items()}
        if not wanted:
            column = next(iter(next(iter(self.site.stations.values())).columns.values()))
            raise UserError(
                f"{path}: no station or driver takes a column from this file, such as {column!r}; "
                f"{_nearest(column, header)}"
            )
        return lowered.index("time"), wanted

    def _read_row(
        self,
        row: list[str],
        header: list[str],
        time_index: int,
        wanted: dict[int, dict[str, int]],
        file: int,
        line: int,
    ) -> None:
        def reject(source: str | None, refusal: Refused) -> None:
            origin, text = f"{self.paths[file]}:{line}", ",".join(row).encode()
            self.rejected.append(records.rejected(self.site.name, source, str(refusal), origin, text))

        try:
            # A row cut short may end in half a number, and a longer one may hold a decimal comma.
            if len(row) != len(header):
                raise Refused(f"the row has {len(row)} cells and the header {len(header)}")
            time_s = parse_time(row[time_index], self.site.zone)
            if time_s > self._latest_s:
                raise Refused(f"time {brief(row[time_index])} is in the future")
        except Refused as refusal:
            return reject(None, refusal)
        for rank, indices in wanted.items():
            source = self._sources[rank]
            try:
                values = [
                    _value(source, field, row[indices[field]] if field in indices else "") for field in source.columns
                ]
            except Refused as refusal:
                reject(source.name, refusal)
                continue
            if not all(map(math.isnan, values)):
                self._rows.extend([time_s, rank, file, line, *values, *[math.nan] * (_MOST_FIELDS - len(values))])


def _value(source: Source, field: str, cell: str) -> float:
    cell = cell.strip()
    if cell.lower() in _NO_VALUE:
        return math.nan
    return checked(source, field, float(cell) if _NUMBER.fullmatch(cell) else cell)


def _belongs(path: Path, source: Source) -> bool:
    return source.files is None or fnmatchcase(path.name, source.files)


def _nearest(column: str, names: list[str]) -> str:
    by_lowered = {name.lower(): name for name in names}
    near = difflib.get_close_matches(column.lower(), by_lowered, n=4, cutoff=0.0)
    return "the nearest are " + ", ".join(brief(by_lowered[name]) for name in near)
