"""Builds the Faust app, runs it and stops it."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path

import faust
from aiokafka import AIOKafkaProducer
from aiokafka.errors import KafkaError
from faust.types import StreamT, TopicT

from streams.errors import UserError
from streams.kafka.topics import LARGEST_STATE_BYTES, Topics, create_missing
from streams.records import ENCODERS
from streams.service.link import Link
from streams.service.model_shelf import ModelShelf
from streams.service.probe import Probe
from streams.service.processor import Processor
from streams.service.sequencer import COMMIT_EVERY_S, Sequencer
from streams.service.web import serving
from streams.site import Site

STOP_WITHIN_S = 10.0
# A worker that has been unable to work for this long is better restarted.
STALLED_AFTER_S = 300.0

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    broker: str
    prefix: str
    data: Path
    host: str
    port: int
    encoding: str
    models: Path | None


def run_worker(settings: Settings, sites: list[Site]) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.getLogger("streams").setLevel(logging.INFO)
    settings.data.mkdir(parents=True, exist_ok=True)

    async def run() -> None:
        await Worker(settings, sites).run()

    asyncio.run(run())


def _faust_app(settings: Settings) -> faust.App:
    return faust.App(
        settings.prefix,
        broker=[f"kafka://{address}" for address in settings.broker.split(",")],
        datadir=settings.data,
        # The changelog is the one copy of the state, so a wiped or corrupt disk costs nothing.
        store="memory://",
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        stream_wait_empty=False,
        stream_recovery_delay=0,
        producer_max_request_size=LARGEST_STATE_BYTES,
        # A restarted worker waits this long for the group to give up on its dead self.
        broker_session_timeout=10,
        broker_heartbeat_interval=2,
    )


class Worker:
    def __init__(self, settings: Settings, sites: list[Site]):
        self.settings = settings
        self.sites = sites
        self.app = _faust_app(settings)
        producer = AIOKafkaProducer(bootstrap_servers=settings.broker, enable_idempotence=True)
        self.link = Link(self.app, producer, Topics(settings.prefix))
        self.probe = Probe(settings.broker, settings.prefix)
        self.sequencer = Sequencer(self.link, self.probe, sites)
        self.processors = []
        for site in sites:
            shelf = ModelShelf(settings.models, site)
            log.info(
                "Site %s: %d stations, %d with trained models", site.name, len(site.stations), len(shelf.refresh())
            )
            self.processors.append(Processor(self.link, self.probe, site, shelf, ENCODERS[settings.encoding]))
        self.parts: list[Sequencer | Processor] = [self.sequencer, *self.processors]
        self.connected = False
        self.ended: asyncio.Future[BaseException | None] = asyncio.get_running_loop().create_future()

        self._add_agent("sequencer", self.link.subscription(*self.sequencer.sources), self.sequencer.consume)
        for processor in self.processors:
            self._add_agent(
                processor.partition.topic, self.link.subscription(processor.partition.topic), processor.consume
            )
        self.app.on_partitions_revoked.connect(self._on_revoked)
        self.app.on_rebalance_complete.connect(self._on_assigned)

    async def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, self._end)
        async with serving(self.settings.host, self.settings.port, self._not_ready, self._not_live):
            work = asyncio.create_task(self._guarded(self._work))
            failure = await self.ended
            try:
                async with asyncio.timeout(STOP_WITHIN_S):
                    await self._stop(work, save=failure is None)
            except TimeoutError:
                # Clients that are retrying against an absent broker would hold the process open for ever.
                log.error("Stopped without the broker. Nothing is lost: the next start repeats the unsaved work.")
                os._exit(1)
        if failure:
            raise UserError(f"the worker stopped: {failure}")

    async def _work(self) -> None:
        while not self.connected:
            try:
                await create_missing(self.settings.broker, self.link.topics.for_worker(self.sites))
                self.connected = True
            except KafkaError as problem:
                log.warning("Waiting for Kafka at %s: %s", self.settings.broker, problem)
                await asyncio.sleep(3)
        self.sequencer.broker_answered_at = time.monotonic()
        await self.link.producer.start()
        await self.probe.start()
        await self.app.start()
        async with asyncio.TaskGroup() as tasks:
            for part in self.parts:
                tasks.create_task(self._guarded(part.run))
            await self.app.wait_until_stopped()
            self._end(self.app.crash_reason or RuntimeError("Faust stopped"))

    async def _stop(self, work: asyncio.Task[None], save: bool) -> None:
        if save:
            await self.sequencer.commit()
            for processor in self.processors:
                await processor.checkpoint()
        await self._on_revoked()
        work.cancel()
        await asyncio.wait([work])
        if self.app.started:
            await self.app.stop()
        await self.probe.stop()
        await self.link.producer.stop()

    def _add_agent(self, name: str, topic: TopicT, consume: Callable[[StreamT], Awaitable[None]]) -> None:
        async def agent(stream: StreamT) -> None:
            await self._guarded(lambda: consume(stream))

        self.app.agent(topic, name=name)(agent)

    async def _guarded(self, work: Callable[[], Awaitable[None]]) -> None:
        """A failure ends the worker. Faust would restart the agent at the next message, and so skip one."""
        try:
            await work()
        except Exception as failure:
            self._fail(failure)
            await asyncio.Event().wait()

    async def _on_revoked(self, *_arguments: object, **_options: object) -> None:
        for part in self.parts:
            part.on_revoked()

    async def _on_assigned(self, *_arguments: object, **_options: object) -> None:
        try:
            for part in self.parts:
                part.on_assigned()
        except Exception as failure:
            self._fail(failure)
        else:
            log.info("Running sites: %s", ", ".join(p.site.name for p in self.processors if p.tenure) or "none")

    def _fail(self, failure: Exception) -> None:
        if not isinstance(failure, UserError):
            log.error("Stopping on an error", exc_info=failure)
        self._end(failure)

    def _end(self, failure: BaseException | None = None) -> None:
        if not self.ended.done():
            self.ended.set_result(failure)

    def _not_ready(self) -> str | None:
        if self.ended.done():
            return "stopping"
        if not self.connected:
            return "waiting for the broker"
        if self.sequencer.assignment is None or self.app.rebalancing:
            return "joining the group and recovering state"
        if time.monotonic() - self.sequencer.broker_answered_at > 3 * COMMIT_EVERY_S:
            return "the broker does not answer"
        return None

    def _not_live(self) -> str | None:
        if self.connected and time.monotonic() - self.sequencer.broker_answered_at > STALLED_AFTER_S:
            return "stalled"
        return None
