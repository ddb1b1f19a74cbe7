"""A site's readings in, its records out."""

from collections.abc import Mapping
from typing import Any

from models.alarms.levels import Level
from models.forecasters.trained import TrainedModels
from models.layout import SUMMED_KINDS
from models.signal.steps import DriverHistory, step_number
from models.state import Stateful
from models.timing import StageTimer, untimed
from streams.errors import UserError
from streams.pipeline.source import AlarmBoard, SourceLog
from streams.pipeline.station import StationPipeline, StepObserver
from streams.readings import Reading
from streams.records import Alarm, Output
from streams.site import Driver, Site
from streams.times import format_duration, format_time

STATE_FORMAT = 1
# Drivers are kept this much longer than a forecast needs, for stations that report behind them.
DRIVER_SLACK_STEPS = 256

Entries = dict[str, dict[str, Any]]


class _DriverPipeline:
    def __init__(self, site: Site, driver: Driver):
        length = site.layout(next(iter(site.stations))).driver_steps + DRIVER_SLACK_STEPS
        self.settings = {"step_s": site.step_s, "kind": driver.kind, "cumulative": driver.cumulative}
        self.step_s = site.step_s
        self.log = SourceLog(site.name, driver.name, site.step_s)
        self.history = DriverHistory(length, driver.kind in SUMMED_KINDS, driver.cumulative)

    def take(self, reading: Reading) -> list[Output]:
        self.history.add(step_number(reading.time_s, self.step_s), reading.values["value"])
        return []

    def snapshot(self) -> dict[str, Any]:
        return {"settings": self.settings, "log": self.log.snapshot(), "history": self.history.snapshot()}

    def restore(self, state: dict[str, Any]) -> None:
        self.log.restore(state["log"])
        if state["settings"] == self.settings:
            self.history.restore(state["history"])


class _Progress(Stateful):
    def __init__(self, site: str):
        self.newest_s: float | None = None
        self.taken = 0
        self.repeats = 0
        self.alarms = AlarmBoard(site, None)


class Pipeline:
    """Has no clock and does no I/O: the same readings in the same order give the same records."""

    def __init__(
        self,
        site: Site,
        trained: Mapping[str, TrainedModels] | None = None,
        timed: StageTimer = untimed,
        on_step: StepObserver | None = None,
    ):
        self.site = site
        self.progress = _Progress(site.name)
        drivers = {name: _DriverPipeline(site, driver) for name, driver in site.drivers.items()}
        histories = {name: driver.history for name, driver in drivers.items()}
        self._stations = {
            name: StationPipeline(site, name, histories, (trained or {}).get(name), timed, on_step)
            for name in site.stations
        }
        self._sources: dict[str, _DriverPipeline | StationPipeline] = {**drivers, **self._stations}

    def take(self, reading: Reading) -> list[Output]:
        """Raises `Refused`, with nothing changed, for a reading that is late or contradicts one already taken."""
        source = self._sources[reading.source]
        if not source.log.admit(reading):
            self.progress.repeats += 1
            return []
        self.progress.taken += 1
        time_s, previous_s = reading.time_s, self.progress.newest_s
        self.progress.newest_s = newest_s = time_s if previous_s is None else max(previous_s, time_s)
        outputs = source.log.clear_silence(newest_s, time_s)
        if self.progress.alarms.level("silence"):
            heard = Alarm("silence", "sensor", Level.NORMAL, f"{self.site.name} is reporting again.")
            outputs += self.progress.alarms.set(time_s, heard)
        if previous_s is not None and newest_s // self.site.step_s > previous_s // self.site.step_s:
            outputs += self._pass_time(previous_s, reading)
        return outputs + source.take(reading)

    @property
    def silence_limit_s(self) -> float:
        """How long the whole site may be quiet: as long as its most frequent source may."""
        logs = [source.log for source in self._sources.values()]
        return min(log.silence_limit_s for log in [log for log in logs if log.cadence.intervals_s] or logs)

    def fall_silent(self, fallback_time_s: float) -> list[Output]:
        """The service's verdict that nothing has arrived for too long. Its time is that of the newest reading."""
        newest_s = self.progress.newest_s
        message = f"Nothing has arrived from {self.site.name} for over {format_duration(self.silence_limit_s)}. "
        message += "It has never reported." if newest_s is None else f"Its last reading is of {format_time(newest_s)}."
        time_s = fallback_time_s if newest_s is None else newest_s
        return self.progress.alarms.set(time_s, Alarm("silence", "sensor", Level.WARNING, message))

    def snapshot(self) -> Entries:
        """One entry for the site, and one for each station and driver."""
        return {name: {"format": STATE_FORMAT, **part.snapshot()} for name, part in self._parts().items()}

    def restore(self, entries: Entries) -> None:
        """Load a snapshot into a new pipeline. A source with no entry starts afresh."""
        for name, part in self._parts().items():
            if name in entries:
                if entries[name]["format"] != STATE_FORMAT:
                    raise UserError(
                        f"the stored state of site {self.site.name} has format {entries[name]['format']}, "
                        f"and this release reads format {STATE_FORMAT}"
                    )
                part.restore(entries[name])

    def _parts(self) -> dict[str, _Progress | _DriverPipeline | StationPipeline]:
        sources = self._sources.items()
        return {"site": self.progress} | {
            f"{'station' if name in self._stations else 'driver'}/{name}": source for name, source in sources
        }

    def _pass_time(self, previous_s: float, reading: Reading) -> list[Output]:
        """The site's time has entered a new step: see to the sources that have not kept up."""
        outputs = []
        was, now = (int(time_s // self.site.step_s) for time_s in (previous_s, reading.time_s))
        for station in self._stations.values():
            # A whole step of grace lets a slower gateway finish. One that is catching up closes its own steps.
            if station.steps.open.number is not None and station.steps.open.number >= was:
                outputs += station.close_before(now, reading.time_s)
        for name, source in self._sources.items():
            if name != reading.source:
                # Judged at the previous reading, or the first one after a site-wide outage would accuse all others.
                outputs += source.log.raise_silence(previous_s, reading.time_s)
        return outputs
