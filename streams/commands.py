"""What each command does. Each imports what it needs, so that the worker never loads torch or matplotlib."""

import asyncio
import math
import sys
import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from streams.errors import Refused, UserError
from streams.files import FileReadings
from streams.kafka.broker import Broker, broker_from
from streams.maintenance import notice_from, read_notices
from streams.model_files import load_donors, load_models
from streams.records import ENCODERS, OUTPUTS
from streams.site import Site, load_site, slug
from streams.times import format_duration, format_time, parse_time

if TYPE_CHECKING:
    from streams.kafka.topics import Topics


def demo(options: Namespace) -> None:
    """Simulate a slope, train on it, replay it and write the report."""
    from streams.demo import run_demo

    run_demo(options.out, options.broker and Broker(options.broker))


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
    until_s = math.inf if options.until is None else _until_s(options.until, site)
    donors = load_donors(options.donors) if options.donors else []
    readings = FileReadings(site, options.files)
    readings.require_all_columns()
    _list_unreadable(readings)
    train(
        site,
        readings,
        options.models,
        until_s,
        options.size,
        options.seed,
        read_notices(site, options.maintenance),
        donors,
    )


def backtest(options: Namespace) -> None:
    """Train on the past, and score the rest beside simple baselines."""
    from streams.backtest import backtest, default_until_s, tables, write_csv
    from streams.replay import staged
    from streams.train import INSTALL_ADVICE, can_train, train

    site = load_site(options.site)
    if options.csv and options.csv.is_dir():
        raise UserError(f"{options.csv}: is a folder, where a file is to be written")
    for given in filter(None, (options.site, options.maintenance, *options.files)):
        if options.csv and options.csv.exists() and options.csv.samefile(given):
            raise UserError(f"{given}: this input would be overwritten; choose another --csv")
    readings, notices = FileReadings(site, options.files), read_notices(site, options.maintenance)
    readings.require_all_columns()
    _list_unreadable(readings)
    until_s = default_until_s(site, readings) if options.until is None else _until_s(options.until, site)
    trained = load_models(options.models, [site])[site.name]
    advice = "give more readings, or an earlier --until"
    if options.models:
        if trained:
            ended_s = max(models.last_step for models in trained.values()) * site.step_s
            if options.until is None or until_s < ended_s:
                until_s, advice = ended_s, "the models were trained to there; leave out --models, or use train --until"
    elif can_train():
        with TemporaryDirectory() as folder:
            train(site, readings, Path(folder), until_s, notices=notices)
            trained = load_models(Path(folder), [site])[site.name]
    else:
        print(f"Scoring the kinematic forecaster alone, since {INSTALL_ADVICE}")
    scores = backtest(site, readings, trained, until_s, notices)
    if not any(scores.values()):
        raise UserError(f"nothing to score after {format_time(until_s)}; {advice}")
    print(f"Forecasts from every step after {format_time(until_s)}. A lead is {format_duration(site.step_s)}.")
    print("R² is of the change since the origin. Skill is the share of persistence's error that is saved.")
    print("\n".join(tables(scores, site.horizon)))
    if options.csv:
        with staged(options.csv.parent) as draft:
            write_csv(scores, draft / options.csv.name)


def serve(options: Namespace) -> None:
    """Run the worker."""
    from streams.service.worker import Settings, run_worker

    sites = [load_site(path) for path in options.sites]
    names = [slug(site.name).lower() for site in sites]
    for index, name in enumerate(names):
        if name in names[:index]:
            raise UserError(f"{options.sites[index]}: name {sites[index].name!r} is used by an earlier site file too")
    if options.models and not options.models.is_dir():
        raise UserError(f"{options.models}: no such folder of models; run slidewatch train first")
    plain = {name: getattr(options, name) for name in ("data", "host", "port", "encoding", "models", "stalled_after_s")}
    run_worker(Settings(*_kafka(options), **plain), sites)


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
        asyncio.run(send_notices(*_kafka(options), site, notices))
    asyncio.run(send_readings(*_kafka(options), site, readings))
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
    asyncio.run(send_notices(*_kafka(options), site, [notice]))
    print(f"Sent a maintenance notice for {notice.station} at {format_time(notice.time_s)}")


def tail(options: Namespace) -> None:
    """Print the output topics, one JSON record to a line."""
    from streams.kafka.clients import read_outputs

    async def show() -> None:
        topics = options.topic or OUTPUTS
        async for topic, record in read_outputs(*_kafka(options), topics, options.new, not options.no_follow):
            sys.stdout.buffer.write(ENCODERS["json"]({"topic": topic, **record}) + b"\n")
            sys.stdout.buffer.flush()

    asyncio.run(show())


def _kafka(options: Namespace) -> tuple[Broker, "Topics"]:
    from streams.kafka.topics import Topics

    return broker_from(options), Topics(options.prefix, options.replication)


def _until_s(text: str, site: Site) -> float:
    try:
        return parse_time(text, site.zone)
    except Refused as refusal:
        raise UserError(f"--until: {refusal}") from None


def _list_unreadable(readings: FileReadings) -> None:
    for _, record in readings.rejected:
        print(f"{record['origin']}: {record['reason']}", file=sys.stderr)
