"""What each command does. Each imports what it needs, so that the worker never loads torch or matplotlib."""

import asyncio
import math
import sys
import time
from argparse import Namespace

from streams.errors import Refused, UserError
from streams.files import FileReadings
from streams.maintenance import notice_from, read_notices
from streams.model_files import load_models
from streams.records import ENCODERS, OUTPUTS
from streams.site import load_site, slug
from streams.times import format_time, parse_time


def demo(options: Namespace) -> None:
    """Simulate a slope, train on it, replay it and write the report."""
    from streams.demo import run_demo

    run_demo(options.out, options.broker)


def replay(options: Namespace) -> None:
    """Run files of readings through the pipeline."""
    from streams.pipeline.site import Pipeline
    from streams.replay import output_path, replay, staged, write_outputs

    report = options.out / "report.html"
    for output in (report, *(output_path(options.out, topic) for topic in OUTPUTS)):
        if output.is_dir():
            raise UserError(f"{output}: is a folder, where a file is to be written")
        for given in filter(None, (options.site, options.maintenance, *options.files)):
            if output.exists() and output.samefile(given):
                raise UserError(f"{given}: this input would be overwritten; choose another --out")
    site = load_site(options.site)
    trained = load_models(options.models, [site])[site.name]
    readings = FileReadings(site, options.files)
    readings.require_all_columns()
    notices = read_notices(site, options.maintenance)
    pipeline = Pipeline(site, trained)
    with staged(options.out) as draft:
        counts = write_outputs(replay(pipeline, readings, notices), draft)
        if not options.no_report:
            from streams.report import write_report

            write_report(site, draft, draft / report.name)
    if options.no_report:
        # One from an earlier run would no longer match the records beside it.
        report.unlink(missing_ok=True)
    totals = ", ".join(f"{count:,} {topic}" for topic, count in counts.items())
    print(f"{len(readings):,} readings ({pipeline.progress.repeats:,} repeats): {totals}, in {options.out}")
    if counts["rejected"]:
        print(
            f"Some readings were not used. The reasons are in {output_path(options.out, 'rejected')}", file=sys.stderr
        )
    for station in site.stations if options.models else ():
        if station in trained:
            since = format_time(trained[station].last_step * site.step_s)
            print(f"{station}: the trained models forecast from {since}, where their training ended")
        else:
            print(f"{station}: no trained models, so the kinematic forecaster alone")
    if not options.no_report:
        print(f"Report: {report}")


def train(options: Namespace) -> None:
    """Train both models for each station."""
    from streams.train import train

    site = load_site(options.site)
    try:
        until_s = math.inf if options.until is None else parse_time(options.until, site.zone)
    except Refused as refusal:
        raise UserError(f"--until: {refusal}") from None
    readings = FileReadings(site, options.files)
    readings.require_all_columns()
    _list_unreadable(readings)
    train(site, readings, options.models, until_s, options.size, options.seed, read_notices(site, options.maintenance))


def serve(options: Namespace) -> None:
    """Run the worker."""
    from streams.service.worker import Settings, run_worker

    sites = [load_site(path) for path in options.sites]
    names = [slug(site.name).lower() for site in sites]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise UserError(f"{options.sites[index]}: name {sites[index].name!r} is used by an earlier site file too")
    settings = Settings(options.broker, options.prefix, options.data, options.host, options.port, options.encoding)
    run_worker(settings, sites, load_models(options.models, sites))


def send(options: Namespace) -> None:
    """Publish files of readings to the sensor topics."""
    from streams.kafka.clients import send_notices, send_readings

    site = load_site(options.site)
    readings = FileReadings(site, options.files)
    if not options.partial:
        try:
            readings.require_all_columns()
        except UserError as problem:
            raise UserError(f"{problem}. To send the rest without it, add --partial") from None
    if notices := read_notices(site, options.maintenance):
        asyncio.run(send_notices(options.broker, options.prefix, site, notices))
    asyncio.run(send_readings(options.broker, options.prefix, site, readings))
    print(f"Sent {len(readings):,} readings")
    if readings.rejected:
        _list_unreadable(readings)
        raise UserError(f"{len(readings.rejected):,} rows or cells could not be read and were not sent")


def maintenance(options: Namespace) -> None:
    """Say that an instrument was reset or replaced, so that its jump is rebased."""
    from streams.kafka.clients import send_notices

    site = load_site(options.site)
    at = format_time(round(time.time())) if options.at == "now" else options.at
    fields = {"time": at} | {name: getattr(options, name) for name in ("station", "until", "relearn", "note")}
    try:
        notice = notice_from(site, fields)
    except Refused as refusal:
        raise UserError(str(refusal)) from None
    asyncio.run(send_notices(options.broker, options.prefix, site, [notice]))
    print(f"Sent a maintenance notice for {notice.station} at {format_time(notice.time_s)}")


def tail(options: Namespace) -> None:
    """Print the output topics, one JSON record to a line."""
    from streams.kafka.clients import read_outputs

    async def show() -> None:
        topics = options.topic or OUTPUTS
        async for topic, record in read_outputs(
            options.broker, options.prefix, topics, options.new, not options.no_follow
        ):
            sys.stdout.buffer.write(ENCODERS["json"]({"topic": topic, **record}) + b"\n")
            sys.stdout.buffer.flush()

    asyncio.run(show())


def _list_unreadable(readings: FileReadings) -> None:
    for _, record in readings.rejected:
        print(f"{record['origin']}: {record['reason']}", file=sys.stderr)
