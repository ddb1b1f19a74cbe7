"""All of a station's forecasting: step values in, blended forecasts with intervals out."""

import logging
from dataclasses import dataclass

import numpy as np

from models.forecasters.blend import Blend
from models.forecasters.frame import Frame, Window
from models.forecasters.intervals import Intervals
from models.forecasters.kinematic import Kinematic
from models.forecasters.trained import TrainedModels
from models.layout import Layout
from models.state import Array, Stateful
from models.timing import StageTimer, untimed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StepValues:
    """One closed step. Each array has a value for each axis, NaN where that axis had no reading."""

    step: int
    reading_mm: Array
    clean_mm: Array
    filtered_mm: Array
    resolution_mm: Array
    drivers: Array  # (drivers, layout.driver_steps)


@dataclass(frozen=True)
class AxisForecast:
    mean_mm: Array
    low_mm: Array
    high_mm: Array
    members_mm: dict[str, Array]

    def less(self, mm: float) -> "AxisForecast":
        if not mm:
            return self
        members_mm = {name: values - mm for name, values in self.members_mm.items()}
        return AxisForecast(self.mean_mm - mm, self.low_mm - mm, self.high_mm - mm, members_mm)


class StationForecaster(Stateful):
    def __init__(self, layout: Layout, trained: TrainedModels | None = None, timed: StageTimer = untimed):
        self._layout = layout
        self._trained = trained
        self._timed = timed
        self._reported: set[str] = set()
        self.window = Window(layout)
        self.kinematic = [Kinematic(layout.step_s, layout.horizon) for _ in layout.axes]
        self.blends = [Blend(layout.horizon) for _ in layout.axes]
        self.intervals = [Intervals(layout.horizon) for _ in layout.axes]

    def update(self, values: StepValues) -> dict[str, AxisForecast]:
        """A forecast for each axis that has a value in this step."""
        with self._timed("decompose"):
            self.window.update(values.step, values.clean_mm, values.filtered_mm, values.drivers)
        learned = self._learned(values)
        forecasts = {}
        for axis, name in enumerate(self._layout.axes):
            clean_mm = float(values.clean_mm[axis])
            if np.isnan(clean_mm):
                continue
            with self._timed("kinematic"):
                members = {"kinematic": self.kinematic[axis].update(values.step, clean_mm)}
            members |= {member: forecast[axis] for member, forecast in learned.items()}
            with self._timed("blend"):
                mean_mm = self.blends[axis].update(values.step, clean_mm, members)
                # Intervals answer for the readings as they come, spikes included.
                reading_mm, resolution_mm = values.reading_mm[axis], values.resolution_mm[axis]
                half_mm = self.intervals[axis].update(values.step, reading_mm, mean_mm, resolution_mm)
            forecasts[name] = AxisForecast(mean_mm, mean_mm - half_mm, mean_mm + half_mm, members)
        return forecasts

    def frame(self, values: StepValues) -> Frame:
        """What the learned forecasters see once `values` has been taken."""
        return self.window.frame(values.step, values.drivers, values.resolution_mm)

    def _learned(self, values: StepValues) -> dict[str, Array]:
        if self._trained is None or values.step < self._trained.last_step:
            return {}
        with self._timed("features"):
            frame = self.frame(values)
        forecasts = {}
        for name, member in self._trained.members.items():
            try:
                with self._timed(name), np.errstate(all="ignore"):
                    forecast_mm = frame.position_mm[:, None] + frame.scale_mm[:, None] * member(frame)
                forecasts[name] = np.asarray_chkfinite(forecast_mm).reshape(
                    len(self._layout.axes), self._layout.horizon
                )
            except Exception:
                # Checks and alarms must outlive any failure of a learned model.
                if name not in self._reported:
                    self._reported.add(name)
                    log.exception("%s of station %s failed and is left out", name, self._trained.station)
        return forecasts
