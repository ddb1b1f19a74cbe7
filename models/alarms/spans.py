"""A station's track averaged over spans from seconds to weeks, and how far it usually moves in each."""

import math
from dataclasses import dataclass

import numpy as np

from models.layout import DAY_S
from models.state import Array, Stateful

# Each is twice the last, so a block is two blocks of the span before. They do not depend on the site's step.
WIDTHS_S = tuple(DAY_S * 2.0**power for power in range(-16, 5))
DAILY = WIDTHS_S.index(DAY_S)
KEPT_BLOCKS = 10
# Longer than a year, so that a dry season does not make the wet one look fast.
USUAL_MEMORY_S = 400 * DAY_S
FEWEST_MOVES = 5
# Until it has this many moves, a span leans on the one before: twice the time is at most twice the move.
SETTLED_MOVES = 12
# A move teaches no more than one of this many times the usual, so a jump or the start of a surge teaches little.
LARGEST_LESSON = 3.0
# No direction counts as more than five times quieter than the station as a whole.
QUIETEST_SHARE = 1 / 25


class Track(Stateful):
    """The last blocks of one span, or the last readings. A row is time, readings, position and its thermal part."""

    def __init__(self, axes: int, kept: int = KEPT_BLOCKS):
        self._axes = axes
        self._kept = kept
        self.rows = np.zeros((0, 2 + 2 * axes))

    def __len__(self) -> int:
        return len(self.rows)

    def append(self, row: Array) -> None:
        self.rows = np.concatenate([self.rows[1 - self._kept :], row[None]])

    def drop(self, since_s: float, before_s: float) -> None:
        self.rows = self.rows[(self.rows[:, 0] < since_s) | (self.rows[:, 0] >= before_s)]

    def position_mm(self, index: int) -> Array:
        return self.rows[index, 2 : 2 + self._axes]

    def moves(self, count: int) -> "Moves":
        """The last `count` moves from row to row."""
        rows = self.rows[-count - 1 :]
        changes = rows[1:] - rows[:-1]
        mm, thermal_mm = changes[:, 2 : 2 + self._axes], changes[:, 2 + self._axes :]
        return Moves(rows[:, 0], changes[:, 0], float(rows[:, 1].min()), mm, thermal_mm)


@dataclass(frozen=True)
class Moves:
    times_s: Array
    durations_s: Array
    # In the thinnest block.
    readings: float
    mm: Array
    thermal_mm: Array

    def along(self, direction: Array) -> Array:
        """Temperature only ever excuses a move, so a faulty thermometer cannot invent one."""
        return self.mm @ direction - np.maximum(self.thermal_mm @ direction, 0)


class Span(Stateful):
    def __init__(self, axes: int):
        self.track = Track(axes)
        self.open_sums = np.zeros(2 + 2 * axes)
        self.learned = 0
        # The mean outer product of calm moves: creep, noise and cycles together, direction by direction.
        self.usual_mm2 = np.zeros((axes, axes))
        # Movement that was too fast to learn from and has not been undone.
        self.unlearned_mm = np.zeros(axes)


class Spans(Stateful):
    def __init__(self, axes: int):
        self._identity = np.eye(axes)
        self.spans = [Span(axes) for _ in WIDTHS_S]
        self.noise_mm = np.zeros(axes)
        self.resolution_mm = np.zeros(axes)
        # Nothing that began before this time is learned.
        self.surging_s = -math.inf

    def close(self, row: Array | None, time_s: float, next_s: float, interval_s: float) -> list[int]:
        """Take the reading at `time_s`, if usable, and return the spans whose block the next reading closes."""
        closed, sums, finest = [], row, nearest_span(interval_s)
        for number, (span, width_s) in enumerate(zip(self.spans, WIDTHS_S, strict=True)):
            if number < finest and not span.open_sums[1]:
                continue
            if sums is not None:
                span.open_sums = span.open_sums + sums
            if number >= finest and math.ceil(time_s / width_s) == math.ceil(next_s / width_s):
                break
            sums, span.open_sums = span.open_sums, np.zeros_like(span.open_sums)
            if number >= finest and sums[1]:
                block = sums / sums[1]
                block[1] = sums[1]
                span.track.append(block)
                closed.append(number)
        return closed

    def usual(self, duration_s: float, readings: float, noise_mm: Array | None = None) -> Array | None:
        """The squared size of a usual move between two blocks of so many readings; None until it is known."""
        number = nearest_span(duration_s)
        learned_mm2 = self._learned(number)
        if learned_mm2 is None:
            # Sampling has just become faster. A shorter time brings no longer a move.
            learned_mm2 = next((span.usual_mm2 for span in self.spans[number:] if span.learned >= FEWEST_MOVES), None)
        if learned_mm2 is None:
            return None
        learned_mm2 = learned_mm2 * max(1.0, duration_s / WIDTHS_S[number]) ** 2
        least_mm2 = np.maximum(self.noise_mm2(readings, noise_mm) - learned_mm2.diagonal(), 0)
        least_mm2 += QUIETEST_SHARE * learned_mm2.trace() * (len(learned_mm2) > 1)
        return learned_mm2 + self._identity * least_mm2

    def noise_mm2(self, readings: float, noise_mm: Array | None = None) -> Array:
        """What present noise and rounding alone put into a move on each axis."""
        noise_mm = self.noise_mm if noise_mm is None else noise_mm
        return np.maximum(2 * noise_mm**2 / readings, self.resolution_mm**2 / 4)

    def learn(self, number: int, surging: bool) -> None:
        span = self.spans[number]
        if len(span.track) < 2:
            return
        moves = span.track.moves(1)
        duration_s, move_mm = float(moves.durations_s[0]), moves.mm[0]
        if nearest_span(duration_s) > number + 1:
            return
        if surging or moves.times_s[0] <= self.surging_s:
            undoing = move_mm @ span.unlearned_mm < 0
            span.unlearned_mm = span.unlearned_mm + move_mm
            # What comes back was a cycle or a fault, and is worth learning. A slope does not come back.
            if not undoing:
                return
        usual_mm2 = self.usual(duration_s, moves.readings)
        if usual_mm2 is not None:
            move_mm = move_mm / max(1.0, size_of(move_mm, usual_mm2) / LARGEST_LESSON)
        span.learned += 1
        rate = max(1 / span.learned, min(WIDTHS_S[number] / USUAL_MEMORY_S, 0.02))
        span.usual_mm2 = span.usual_mm2 + rate * (move_mm[:, None] * move_mm - span.usual_mm2)

    def _learned(self, number: int) -> Array | None:
        span = self.spans[number]
        if span.learned >= SETTLED_MOVES:
            return span.usual_mm2
        shorter_mm2 = self._learned(number - 1) if number else None
        if shorter_mm2 is None:
            return span.usual_mm2 if span.learned >= FEWEST_MOVES else None
        weight = (SETTLED_MOVES - span.learned) / 3
        return (span.learned * span.usual_mm2 + weight * 4 * shorter_mm2) / (span.learned + weight)


def nearest_span(duration_s: float) -> int:
    return max(0, min(len(WIDTHS_S) - 1, round(math.log2(duration_s / WIDTHS_S[0]))))


def size_of(move_mm: Array, usual_mm2: Array) -> float:
    """A move as a multiple of the usual one in its direction."""
    return math.sqrt(move_mm @ np.linalg.solve(usual_mm2, move_mm))
