"""Slow drift: readings that stay on one side of a forecast too stiff to follow them."""

from dataclasses import dataclass

from models.state import Stateful

LEVEL_MEMORY_STEPS = 32
SPEED_MEMORY_STEPS = 128
ERROR_MEMORY_STEPS = 200
WARM_UP_STEPS = 30
# The CUSUM counts in usual errors. With the clip, no fewer than six steps can raise it.
SLACK = 1.5
CLIP = 4.0
RAISE_AT = 15.0


@dataclass(frozen=True)
class Drift:
    departure_mm: float
    since_s: float


class DriftDetector(Stateful):
    """A two-sided CUSUM on one axis. The published forecasts adapt within steps and would hide the drift."""

    def __init__(self, step_s: int):
        self._step_s = step_s
        self.time_s: float | None = None
        self.count = 0
        self.level_mm = 0.0
        self.speed_mm_per_s = 0.0
        self.usual_error_mm = 0.0
        # Rising side, then falling side.
        self.sums = [0.0, 0.0]
        self.since_s = [0.0, 0.0]
        self.departure_mm = 0.0
        self.raised = False

    @property
    def drift(self) -> Drift | None:
        return Drift(self.departure_mm, self.since_s[self.sums.index(max(self.sums))]) if self.raised else None

    def update(self, time_s: float, value_mm: float, resolution_mm: float) -> None:
        if self.time_s is not None and time_s <= self.time_s:
            return
        elapsed_s = 0.0 if self.time_s is None else time_s - self.time_s
        self.time_s = time_s
        self.count += 1
        forecast_mm = self.level_mm + elapsed_s * self.speed_mm_per_s
        error_mm = value_mm - forecast_mm
        if self.count == 1 or elapsed_s > LEVEL_MEMORY_STEPS * self._step_s:
            self.level_mm, error_mm = value_mm, 0.0
        else:
            self._accumulate(time_s, error_mm, max(self.usual_error_mm, resolution_mm))
            # The gains of a straight-line fit to all steps so far, until they fall to the fixed ones.
            pairs = self.count * (self.count + 1)
            self.level_mm = forecast_mm + max((4 * self.count - 2) / pairs, 1 / LEVEL_MEMORY_STEPS) * error_mm
            self.speed_mm_per_s += max(6 / pairs, 1 / (LEVEL_MEMORY_STEPS * SPEED_MEMORY_STEPS)) * error_mm / elapsed_s
        self.departure_mm = error_mm
        self.raised = max(self.sums) > 0 if self.raised else max(self.sums) >= RAISE_AT

    def _accumulate(self, time_s: float, error_mm: float, usual_mm: float) -> None:
        size_mm = abs(error_mm)
        if self.count > WARM_UP_STEPS:
            size_mm = min(size_mm, CLIP * usual_mm)
            score = max(-CLIP, min(CLIP, error_mm / usual_mm))
            for side, signed in enumerate((score, -score)):
                if self.sums[side] == 0:
                    self.since_s[side] = time_s
                self.sums[side] = max(0.0, min(RAISE_AT, self.sums[side] + signed - SLACK))
        self.usual_error_mm += (size_mm - self.usual_error_mm) / min(self.count - 1, ERROR_MEMORY_STEPS)
