"""One station's path from readings to checks, alarms and forecasts."""

from collections.abc import Callable
from typing import Any

import numpy as np

from models.alarms.drift import DriftDetector
from models.alarms.speed import SpeedDetector
from models.forecasters.station import StationForecaster, StepValues
from models.forecasters.trained import TrainedModels
from models.signal.steps import DriverHistory, OpenStep, step_number
from models.signal.tracker import AxisTracker
from models.state import Stateful
from models.timing import StageTimer
from streams import records
from streams.pipeline import wording
from streams.pipeline.source import SourceLog
from streams.readings import Reading
from streams.records import AxisCheck, Output
from streams.site import Site

StepObserver = Callable[[StationForecaster, StepValues], None]


class _Motion(Stateful):
    """The filters and detectors. Their state depends on the station's axes alone."""

    def __init__(self, axes: int, step_s: int):
        self.trackers = [AxisTracker() for _ in range(axes)]
        self.speed = SpeedDetector(step_s)
        self.drift = [DriftDetector(step_s) for _ in range(axes)]
        # Positions count from each axis's first reading, so that an axis that joins late makes no jump.
        self.first_mm: list[float | None] = [None] * axes
        self.position_mm = [0.0] * axes


class _Steps(Stateful):
    """State that follows steps. It depends on the whole layout."""

    def __init__(self, axes: int, forecaster: StationForecaster):
        # Rows: the readings, the readings without spikes, and the filtered track.
        self.open = OpenStep((3, axes))
        self.closed: int | None = None
        self.forecaster = forecaster


class StationPipeline:
    def __init__(
        self,
        site: Site,
        name: str,
        drivers: dict[str, DriverHistory],
        trained: TrainedModels | None,
        timed: StageTimer,
        on_step: StepObserver | None,
    ):
        self.site = site
        self.station = site.stations[name]
        self.layout = site.layout(name)
        self.drivers = [drivers[driver] for driver, _ in self.layout.drivers]
        self.timed = timed
        self.on_step = on_step
        self.log = SourceLog(site.name, name, site.step_s)
        self.motion = _Motion(len(self.layout.axes), site.step_s)
        self.steps = _Steps(len(self.layout.axes), StationForecaster(self.layout, trained, timed))

    def take(self, reading: Reading) -> list[Output]:
        step = step_number(reading.time_s, self.site.step_s)
        outputs = self.close_before(step, reading.time_s)
        with self.timed("filter"):
            checks = self._track(reading, step)
            outputs.append(records.check(self.site.name, self.station.name, reading.time_s, checks))
        with self.timed("alarms"):
            outputs += self._judge_speed(reading.time_s)
        # The neighbours may have closed this step already, and what was published stays as it is.
        if self.steps.closed is None or step > self.steps.closed:
            values = np.full((3, len(self.layout.axes)), np.nan)
            for axis, check in checks.items():
                column = check.reading_mm, check.estimate.clean_mm, check.estimate.filtered_mm
                values[:, self.layout.axes.index(axis)] = column
            self.steps.open.add(step, values)
            if reading.time_s == step * self.site.step_s:
                outputs += self.close_before(step + 1, reading.time_s)
        return outputs

    def close_before(self, step: int, time_s: float) -> list[Output]:
        """Close the open step if it is before `step`, on account of a reading at `time_s`."""
        closing = self.steps.open.number
        if closing is None or closing >= step:
            return []
        self.steps.closed = closing
        reading_mm, clean_mm, filtered_mm = self.steps.open.close()
        resolution_mm = np.array([tracker.resolution.mm for tracker in self.motion.trackers])
        length = self.layout.driver_steps
        drivers = np.array([driver.ending_at(closing, length) for driver in self.drivers]).reshape(-1, length)
        values = StepValues(closing, reading_mm, clean_mm, filtered_mm, resolution_mm, drivers)
        with self.timed("alarms"):
            alarms = self._judge_drift(values, time_s)
        forecasts = self.steps.forecaster.update(values)
        if self.on_step:
            self.on_step(self.steps.forecaster, values)
        return [*alarms, records.forecast(self.site.name, self.station.name, closing * self.site.step_s, forecasts)]

    def snapshot(self) -> dict[str, Any]:
        return {
            "layout": self.layout.settings(),
            "mm_per_unit": self.station.mm_per_unit,
            "log": self.log.snapshot(),
            "motion": self.motion.snapshot(),
            "steps": self.steps.snapshot(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Keeps each part whose settings are unchanged."""
        self.log.restore(state["log"])
        if state["layout"]["axes"] == list(self.layout.axes) and state["mm_per_unit"] == self.station.mm_per_unit:
            self.motion.restore(state["motion"])
            if state["layout"] == self.layout.settings():
                self.steps.restore(state["steps"])

    def _track(self, reading: Reading, step: int) -> dict[str, AxisCheck]:
        checks = {}
        for index, axis in enumerate(self.layout.axes):
            if axis in reading.values:
                reading_mm = reading.values[axis] * self.station.mm_per_unit
                estimate = self.motion.trackers[index].update(reading.time_s, reading_mm)
                checks[axis] = AxisCheck(reading_mm, estimate, self.steps.forecaster.intervals[index].latest_for(step))
                first_mm = self.motion.first_mm[index]
                if first_mm is None:
                    first_mm = self.motion.first_mm[index] = reading_mm
                self.motion.position_mm[index] = reading_mm - first_mm
        return checks

    def _judge_speed(self, time_s: float) -> list[Output]:
        resolution_mm = max(tracker.resolution.mm for tracker in self.motion.trackers)
        movement = self.motion.speed.update(time_s, self.motion.position_mm, resolution_mm)
        return self.log.alarms.set(time_s, wording.speed_alarm(self.station, movement))

    def _judge_drift(self, values: StepValues, time_s: float) -> list[Output]:
        drifts = {}
        for index, (axis, detector) in enumerate(zip(self.layout.axes, self.motion.drift, strict=True)):
            if not np.isnan(values.clean_mm[index]):
                detector.update(
                    values.step * self.site.step_s, float(values.clean_mm[index]), float(values.resolution_mm[index])
                )
            if drift := detector.drift:
                drifts[axis] = drift
        return self.log.alarms.set(time_s, wording.drift_alarm(self.station, drifts))
