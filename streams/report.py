"""report.html: the standing alarms, a plot of each station and the alarm history, in one offline file."""

import base64
import io
from collections import defaultdict
from datetime import datetime, timedelta
from html import escape
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.figure import Figure

from streams.records import SUSPECT, Record, ground_levels
from streams.replay import read_output
from streams.site import Site

_COLOURS = {"watch": "#f3d250", "warning": "#f08a24", "danger": "#d62728"}
_CLOSE_UP_HORIZONS = 5
_STYLE = """
body { font: 16px/1.4 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
img { max-width: 100% }
table { border-collapse: collapse }
td, th { text-align: left; vertical-align: top; padding: .2em .6em; border-bottom: 1px solid #ddd }
td:first-child { white-space: nowrap }
""" + "".join(f".{level} {{ background: {colour}66 }}\n" for level, colour in _COLOURS.items())


def write_report(site: Site, folder: Path, path: Path) -> None:
    """From the records that `write_outputs` left in `folder`."""
    alarms = list(read_output(folder, "alarms"))
    forecasts = {
        (record["station"], axis): (record["time"], values)
        for record in read_output(folder, "forecasts")
        for axis, values in record["axes"].items()
    }
    tracks = defaultdict(list)
    for check in read_output(folder, "checks"):
        for axis, values in check["axes"].items():
            # A reading that was not used may be an error code, which would flatten the plot.
            used = [np.nan] * 2 if values["filtered"] is None else [values["reading"], values["filtered"]]
            row = datetime.fromisoformat(check["time"]), used[0], used[1], check["flag"]
            tracks[check["station"], axis].append(row)

    latest = {(alarm["station"], alarm["kind"]): alarm for alarm in alarms}
    standing = [alarm for alarm in latest.values() if alarm["level"] != "normal"]
    standing.sort(key=lambda alarm: -list(_COLOURS).index(alarm["level"]))
    parts = [f"<h1>{escape(site.name)}</h1>", "<h2>Alarms standing at the end of the record</h2>", _table(standing)]
    if rejected := sum(1 for _ in read_output(folder, "rejected")):
        parts.append(f"<p>{rejected:,} rows or readings were not used: see rejected.jsonl.</p>")
    for name, station in site.stations.items():
        parts.append(f"<h2>{escape(name)}</h2>")
        levels = ground_levels(alarms, name)
        for axis in station.columns:
            if track := tracks[name, axis]:
                picture = _plot(axis, track, forecasts.get((name, axis)), levels, site)
                parts.append(f'<img alt="{axis} of {escape(name)}" src="data:image/png;base64,{picture}">')
            else:
                parts.append(f"<p>No readings of {axis}.</p>")
    parts += ["<h2>All alarms</h2>", _table(alarms[::-1])]
    head = '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    page = f"{head}<title>{escape(site.name)}: slidewatch</title><style>{_STYLE}</style>\n" + "\n".join(parts)
    path.write_text(page + "\n</html>\n", encoding="utf-8")


def _table(alarms: list[Record]) -> str:
    if not alarms:
        return "<p>None.</p>"
    fields = ("time", "station", "category", "kind", "level", "message")
    rows = (
        f'<tr class="{alarm["level"]}">' + "".join(f"<td>{escape(alarm[field] or '')}</td>" for field in fields)
        for alarm in alarms
    )
    return "<table><tr>" + "".join(f"<th>{field}</th>" for field in fields) + "\n".join(rows) + "</table>"


def _plot(
    axis: str,
    track: list[tuple[datetime, float, float, int]],
    forecast: tuple[str, Record] | None,
    levels: list[tuple[str, str]],
    site: Site,
) -> str:
    """The whole record beside a close-up of its end, as a PNG in base64."""
    moments, *columns = zip(*track, strict=True)
    days, (readings, filtered, flags) = date2num(moments), map(np.array, columns)
    step_days = timedelta(seconds=site.step_s) / timedelta(days=1)
    figure = Figure(figsize=(11, 3.2), layout="constrained")
    whole, recent = figure.subplots(1, 2, width_ratios=(2, 1))
    for panel, start in ((whole, days[0]), (recent, days[-1] - _CLOSE_UP_HORIZONS * site.horizon * step_days)):
        shown = days >= start
        panel.plot(days[shown], readings[shown], ".", color="0.6", markersize=3, label="reading")
        panel.plot(days[shown], filtered[shown], color="C0", linewidth=1, label="filtered")
        suspect = shown & (flags >= SUSPECT)
        panel.plot(days[suspect], readings[suspect], "x", color="black", markersize=5, label="suspect")
        _shade(panel, levels, start, days[-1])
        locator = AutoDateLocator(maxticks=8)
        panel.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    if forecast:
        time, values = forecast
        ahead = date2num(datetime.fromisoformat(time)) + step_days * np.arange(1, site.horizon + 1)
        recent.plot(ahead, values["mean"], color="C2", label="forecast")
        recent.fill_between(ahead, values["low"], values["high"], color="C2", alpha=0.2, label="90% interval")
    whole.set(ylabel=f"{axis} (mm)", xlabel="UTC; shading is the highest ground alarm")
    recent.legend(fontsize="small")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=100)
    return base64.b64encode(picture.getvalue()).decode()


def _shade(panel: Axes, levels: list[tuple[str, str]], start: float, end: float) -> None:
    days = [*(date2num(datetime.fromisoformat(time)) for time, _ in levels), end]
    for (_, level), since, until in zip(levels, days, days[1:], strict=False):
        if level in _COLOURS and until >= start:
            panel.axvspan(max(since, start), until, color=_COLOURS[level], alpha=0.3, linewidth=0)
