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
    since_step: int


class DriftDetector(Stateful):
    """A two-sided CUSUM on one axis. The published forecasts adapt within steps and would hide the drift."""

    def __init__(self) -> None:
        self.step: int | None = None
        self.count = 0
        self.level_mm = 0.0
        self.speed_mm = 0.0
        self.usual_error_mm = 0.0
        # Rising side, then falling side.
        self.sums = [0.0, 0.0]
        self.since_steps = [0, 0]
        self.departure_mm = 0.0
        self.raised = False

    @property
    def drift(self) -> Drift | None:
        return Drift(self.departure_mm, self.since_steps[self.sums.index(max(self.sums))]) if self.raised else None

    def update(self, step: int, value_mm: float, resolution_mm: float) -> None:
        elapsed = 1 if self.step is None else step - self.step
        self.step = step
        self.count += 1
        forecast_mm = self.level_mm + elapsed * self.speed_mm
        error_mm = value_mm - forecast_mm
        if self.count == 1 or elapsed > LEVEL_MEMORY_STEPS:
            self.level_mm, error_mm = value_mm, 0.0
        else:
            self._accumulate(step, error_mm, max(self.usual_error_mm, resolution_mm))
            # The gains of a straight-line fit to all steps so far, until they fall to the fixed ones.
            pairs = self.count * (self.count + 1)
            self.level_mm = forecast_mm + max((4 * self.count - 2) / pairs, 1 / LEVEL_MEMORY_STEPS) * error_mm
            self.speed_mm += max(6 / pairs, 1 / (LEVEL_MEMORY_STEPS * SPEED_MEMORY_STEPS)) * error_mm / elapsed
        self.departure_mm = error_mm
        self.raised = max(self.sums) > 0 if self.raised else max(self.sums) >= RAISE_AT

    def _accumulate(self, step: int, error_mm: float, usual_mm: float) -> None:
        size_mm = abs(error_mm)
        if self.count > WARM_UP_STEPS:
            size_mm = min(size_mm, CLIP * usual_mm)
            score = max(-CLIP, min(CLIP, error_mm / usual_mm))
            for side, signed in enumerate((score, -score)):
                if self.sums[side] == 0:
                    self.since_steps[side] = step
                self.sums[side] = max(0.0, min(RAISE_AT, self.sums[side] + signed - SLACK))
        self.usual_error_mm += (size_mm - self.usual_error_mm) / min(self.count - 1, ERROR_MEMORY_STEPS)
