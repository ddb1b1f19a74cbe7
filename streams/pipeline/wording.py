"""From what the detectors find to alarms in words."""

from models.alarms.drift import Drift
from models.alarms.levels import Level
from models.alarms.speed import Movement
from streams.records import Alarm
from streams.site import Station
from streams.times import format_time


def speed_alarm(station: Station, movement: Movement | None) -> Alarm:
    if movement is None:
        return Alarm("speed", "ground", Level.NORMAL, f"{station.name} is back to its usual speed.")
    speed, unit = movement.speed_mm_per_day, "mm/day"
    if speed >= 240:
        speed, unit = speed / 24, "mm/h"
    message = f"{station.name} has moved {_figure(speed)} {unit} since {format_time(round(movement.since_s))}"
    # A level is held for a while after the speed that raised it.
    if movement.ratio >= 2:
        message += f", at least {movement.ratio // 1:.0f} times its usual movement"
    message += ", and is speeding up." if movement.speeding_up else "."
    return Alarm("speed", "ground", movement.level, message)


def drift_alarm(station: Station, drifts: dict[str, Drift]) -> Alarm:
    # A reference stands on stable ground, so its slow drift points at the instrument.
    category = "sensor" if station.reference else "ground"
    if not drifts:
        return Alarm("drift", category, Level.NORMAL, f"{station.name} follows its long-run trend again.")
    axis, drift = max(drifts.items(), key=lambda item: abs(item[1].departure_mm))
    message = (
        f"{station.name} has stayed off its long-run trend since {format_time(drift.since_s)}: "
        f"{axis} is {_figure(abs(drift.departure_mm))} mm {'above' if drift.departure_mm > 0 else 'below'} it."
    )
    return Alarm("drift", category, Level.WATCH, message)


def _figure(value: float) -> str:
    return f"{value:.0f}" if value >= 10 else f"{value:.2g}"
