"""The trained forecasters against each other, and against the kinematic one."""

from dataclasses import dataclass

import numpy as np

from models.forecasters.blend import MEMBERS, Blend
from models.forecasters.station import AxisForecast
from models.layout import TINY_MM
from models.state import Stateful

APART_STEPS = 3
WORSE_RATIO = 1.25
WORSE_STEPS = 30
# On a smooth slope, even twice a tiny error is no reason to retrain.
NEGLIGIBLE_SHARE = 0.02


@dataclass(frozen=True)
class Disagreement:
    axis: str
    # Means over the horizon.
    apart_mm: float
    interval_mm: float


class MemberWatch(Stateful):
    def __init__(self) -> None:
        self.apart_steps = 0
        self.worse_steps = dict.fromkeys(MEMBERS[1:], 0)

    def disagreement(self, forecasts: dict[str, AxisForecast]) -> Disagreement | None:
        """The two have been further apart than the whole 90% interval is wide."""
        found = None
        for axis, forecast in forecasts.items():
            if len(forecast.members_mm) == len(MEMBERS):
                apart_mm = float(abs(np.subtract(*(forecast.members_mm[name] for name in MEMBERS[1:]))).mean())
                interval_mm = float((forecast.high_mm - forecast.low_mm).mean())
                if apart_mm > interval_mm:
                    found = Disagreement(axis, apart_mm, interval_mm)
        self.apart_steps = self.apart_steps + 1 if found else 0
        return found if self.apart_steps >= APART_STEPS else None

    def outworn(self, forecasts: dict[str, AxisForecast], blends: list[Blend]) -> dict[str, float]:
        """Each member that has long been worse than the kinematic one, with the ratio of their errors."""
        present = [name for name in MEMBERS[1:] if any(name in each.members_mm for each in forecasts.values())]
        self.worse_steps = {name: steps * (name in present) for name, steps in self.worse_steps.items()}
        found = {}
        for name in present:
            errors_mm = np.sum([blend.errors_mm for blend in blends], axis=(0, 1))
            ratio = float(errors_mm[MEMBERS.index(name)] / (errors_mm[0] + TINY_MM))
            movement_mm = sum(abs(each.mean_mm - each.mean_mm[0]).sum() for each in forecasts.values())
            # Once named, it stays so until it has caught up.
            worse = ratio > (1.0 if self.worse_steps[name] >= WORSE_STEPS else WORSE_RATIO)
            worse = worse and (ratio - 1) * errors_mm[0] > NEGLIGIBLE_SHARE * movement_mm
            self.worse_steps[name] = self.worse_steps[name] + 1 if worse else 0
            if self.worse_steps[name] >= WORSE_STEPS:
                found[name] = ratio
        return found
