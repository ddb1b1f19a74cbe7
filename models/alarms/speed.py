"""Sustained speed against the station's own usual speed, over spans from three readings upwards.

Each span averages readings in blocks of 1, 2, 4, ... and looks at the last three moves from block to block. Its
ratio is the slowest of them, along their common direction. A spike goes out and back and an offset ends, so neither
makes three fast moves in a row, and no reading has to be judged or dropped first.
"""

import math
from collections import deque
from dataclasses import dataclass
from itertools import pairwise

from models.alarms.levels import Level
from models.layout import DAY_S
from models.state import Stateful

# Warning and danger are the ratios of the improved tangent angle's 80 and 85 degrees.
WATCH_RATIO = 3.0
WARNING_RATIO = math.tan(math.radians(80))
DANGER_RATIO = math.tan(math.radians(85))
# A level falls only once the ratio is below this share of its threshold, for this many blocks.
RELEASE_SHARE = 0.6
RELEASE_BLOCKS = 3
LONGEST_BLOCK_STEPS = 8
SPANS = 18
WARM_UP_MOVES = 6
USUAL_MEMORY_STEPS = 400

_THRESHOLDS = {Level.DANGER: DANGER_RATIO, Level.WARNING: WARNING_RATIO, Level.WATCH: WATCH_RATIO}
# A block is [time_s, *position_mm].
Block = list[float]


@dataclass(frozen=True)
class Movement:
    level: Level
    speed_mm_per_day: float
    ratio: float
    since_s: float
    speeding_up: bool


class _Span(Stateful):
    def __init__(self) -> None:
        self.blocks: deque[Block] = deque(maxlen=4)
        self.unpaired: Block | None = None
        self.moves = 0
        self.usual_move_mm = 0.0
        self.usual_duration_s = 0.0
        self.level = int(Level.NORMAL)
        self.calm_blocks = 0
        self.ratio = 0.0
        self.speeding_up = False

    def inherit(self, shorter: "_Span") -> None:
        """Over twice the time the usual move is at most twice as long, so this span can judge from its start."""
        self.usual_move_mm, self.usual_duration_s = 2 * shorter.usual_move_mm, 2 * shorter.usual_duration_s
        self.moves = WARM_UP_MOVES

    def add(self, block: Block, resolution_mm: float, memory_s: float) -> None:
        self.blocks.append(block)
        if len(self.blocks) == 4 and self.moves >= WARM_UP_MOVES:
            self._judge(resolution_mm)
        if len(self.blocks) > 1 and self.level == Level.NORMAL:
            self._learn(resolution_mm, memory_s)

    def movement(self) -> Movement:
        first, last = self.blocks[0], self.blocks[-1]
        speed = math.dist(first[1:], last[1:]) / (last[0] - first[0]) * DAY_S
        return Movement(Level(self.level), speed, self.ratio, first[0], self.speeding_up)

    def _judge(self, resolution_mm: float) -> None:
        whole = [b - a for a, b in zip(self.blocks[0][1:], self.blocks[-1][1:], strict=True)]
        length_mm = math.hypot(*whole) or 1.0
        usual_mm = max(self.usual_move_mm, resolution_mm / 2)
        ratios = []
        for before, after in pairwise(self.blocks):
            along_mm = sum((b - a) * w for a, b, w in zip(before[1:], after[1:], whole, strict=True)) / length_mm
            # A longer interval may move further. A shorter one may not move less, since noise does not shrink.
            ratios.append(along_mm / usual_mm / max(1.0, (after[0] - before[0]) / self.usual_duration_s))
        self.ratio = min(ratios)
        self.speeding_up = ratios[0] < ratios[1] < ratios[2]
        reached = _level_at(self.ratio)
        if reached == Level.DANGER and not self.speeding_up:
            reached = Level.WARNING
        held = min(self.level, _level_at(self.ratio / RELEASE_SHARE))
        self.calm_blocks = self.calm_blocks + 1 if held < self.level else 0
        if reached > self.level or self.calm_blocks >= RELEASE_BLOCKS:
            self.level, self.calm_blocks = int(max(reached, held)), 0

    def _learn(self, resolution_mm: float, memory_s: float) -> None:
        before, after = self.blocks[-2], self.blocks[-1]
        move_mm, duration_s = math.dist(before[1:], after[1:]), after[0] - before[0]
        if self.moves >= WARM_UP_MOVES:
            # Clipped, so that a jump, a gap or the start of a surge teaches little.
            move_mm = min(move_mm, WATCH_RATIO * max(self.usual_move_mm, resolution_mm))
            duration_s = min(duration_s, 2 * self.usual_duration_s)
        self.moves += 1
        rate = max(1 / self.moves, min(duration_s / memory_s, 0.02))
        self.usual_move_mm += rate * (move_mm - self.usual_move_mm)
        self.usual_duration_s += rate * (duration_s - self.usual_duration_s)


def _level_at(ratio: float) -> Level:
    return next((level for level, threshold in _THRESHOLDS.items() if ratio >= threshold), Level.NORMAL)


class SpeedDetector(Stateful):
    def __init__(self, step_s: int):
        self._step_s = step_s
        self.spans = [_Span() for _ in range(SPANS)]

    def update(self, time_s: float, position_mm: list[float], resolution_mm: float) -> Movement | None:
        """The most serious movement over any span, or None when all is usual."""
        block = [time_s, *position_mm]
        for number, span in enumerate(self.spans):
            span.add(block, resolution_mm, USUAL_MEMORY_STEPS * self._step_s)
            if span.unpaired is None:
                span.unpaired = block
                break
            block, span.unpaired = [(a + b) / 2 for a, b in zip(span.unpaired, block, strict=True)], None
            if number + 1 == SPANS:
                break
            longer = self.spans[number + 1]
            if not longer.moves:
                if span.moves < WARM_UP_MOVES or not self._needs_longer(number):
                    break
                longer.inherit(span)
        raised = [span for span in self.spans if span.level]
        return max(raised, key=lambda span: (span.level, span.ratio)).movement() if raised else None

    def _needs_longer(self, number: int) -> bool:
        return self.spans[number].usual_duration_s < 0.75 * LONGEST_BLOCK_STEPS * self._step_s
