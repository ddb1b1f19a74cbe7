"""The second agent: a site's `ordered` topic through the pipeline to the output topics.

The order of a checkpoint is what makes a crash harmless: records are delivered, then state, and then the offset.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import count

from aiokafka.errors import KafkaError
from faust.types import TP, Message, StreamT

from streams import records
from streams.kafka.topics import home_partition
from streams.pipeline.site import Pipeline
from streams.service.checkpoints import Checkpoints
from streams.service.cursor import Cursor
from streams.service.envelope import Silence, decode_envelope, encode_envelope
from streams.service.intake import Intake
from streams.service.link import Deliveries, Link
from streams.service.metrics import BROKER_TO_OUTPUT, RECORDS, timed
from streams.service.model_shelf import ModelShelf
from streams.service.probe import Delivery, Probe
from streams.site import Site

# A checkpoint follows whichever comes first. What came after the last one is worked through again after a crash.
CHECKPOINT_EVERY_S = 60.0
CHECKPOINT_EVERY_MESSAGES = 2000
# After this long without a message from Faust, the broker is asked whether there really is none.
IDLE_AFTER_S = 2.0
MODELS_EVERY_S = 5


@dataclass
class _Tenure:
    """The site's time on this worker, from one rebalance to the next."""

    intake: Intake
    cursor: Cursor | None = None
    unsaved: int = 0
    next_offset: int = 0
    saved_at: float = field(default_factory=time.monotonic)
    advanced_at: float = field(default_factory=time.monotonic)
    heard_at: float = field(default_factory=time.monotonic)


class Processor:
    def __init__(self, link: Link, probe: Probe, site: Site, shelf: ModelShelf, encode: Callable[[object], bytes]):
        self.link = link
        self.probe = probe
        self.site = site
        self.shelf = shelf
        self.encode = encode
        self.partition = TP(link.topics.ordered(site), home_partition(site))
        self.checkpoints = Checkpoints(link, site)
        self.deliveries = Deliveries()
        self.tenure: _Tenure | None = None
        # Keeps a snapshot from falling between a reading and the sending of its records.
        self.handling = asyncio.Lock()
        self.saving = asyncio.Lock()

    def on_revoked(self) -> None:
        self.tenure = None

    def on_assigned(self) -> None:
        self.tenure = None
        if self.partition in self.link.app.consumer.assignment():
            pipeline = Pipeline(self.site, self.shelf.trained, timed)
            self.tenure = tenure = _Tenure(Intake(pipeline, self.link.topics, self.checkpoints.load()))
            tenure.heard_at -= tenure.intake.silence_served_s(time.time())

    async def consume(self, stream: StreamT) -> None:
        async for event in stream.events():
            if tenure := self.tenure:
                await self._advance(tenure, event.message)

    async def run(self) -> None:
        for second in count(1):
            await asyncio.sleep(1)
            if second % MODELS_EVERY_S == 0:
                await self._take_new_models()
            if tenure := self.tenure:
                if time.monotonic() - tenure.advanced_at >= IDLE_AFTER_S:
                    await self._advance(tenure, None)
                await self._watch_for_silence(tenure)
                if (
                    tenure.unsaved >= CHECKPOINT_EVERY_MESSAGES
                    or time.monotonic() - tenure.saved_at >= CHECKPOINT_EVERY_S
                ):
                    await self.checkpoint()

    async def checkpoint(self) -> None:
        async with self.saving:
            async with self.handling:
                tenure = self.tenure
                if not tenure or not tenure.unsaved:
                    return
                with timed("snapshot"):
                    entries, offset = tenure.intake.snapshot(), tenure.next_offset
                tenure.unsaved, tenure.saved_at = 0, time.monotonic()
            await self.deliveries.confirm()
            if await self.checkpoints.save(entries, lambda: self.tenure is tenure):
                await self.link.commit({self.partition: offset})

    async def _take_new_models(self) -> None:
        if new := self.shelf.refresh():
            # So that a crash does not have the new models repeat the old ones' work.
            await self.checkpoint()
            if self.tenure:
                self.tenure.intake.pipeline.use(new)

    async def _advance(self, tenure: _Tenure, message: Message | None) -> None:
        async with self.handling:
            try:
                deliveries = await self._fetch(tenure, message)
            except KafkaError:
                # The cursor has not moved, so the next call fetches them. The sequencer reports the outage.
                return
            for delivery in deliveries:
                if self.tenure is not tenure:
                    return
                await self._handle(tenure, delivery.value)
                tenure.next_offset = delivery.offset + 1
                tenure.unsaved += 1
            if message or not deliveries:
                tenure.advanced_at = time.monotonic()

    async def _fetch(self, tenure: _Tenure, message: Message | None) -> list[Delivery]:
        cursor = tenure.cursor or Cursor(self.probe, self.partition, await self.probe.start_offset(self.partition))
        tenure.cursor = cursor
        if message:
            return await cursor.through(message)
        cursor.end_offset = (await self.probe.ends([self.partition]))[self.partition]
        return await cursor.catch_up() if cursor.has_unread else []

    async def _handle(self, tenure: _Tenure, data: bytes | None) -> None:
        try:
            envelope = decode_envelope(data or b"")
            progress = tenure.intake.pipeline.progress
            taken = progress.taken
            outputs = tenure.intake.take(envelope)
            if progress.taken > taken:
                tenure.heard_at = time.monotonic()
            with timed("encode"):
                messages = [
                    (topic, records.key(self.site.name, record["station"]), self.encode(record))
                    for topic, record in outputs
                ]
            sends = []
            for topic, key, value in messages:
                sends.append(await self.link.producer.send(self.link.topics.output(topic), value, key.encode()))
                self.deliveries.add(sends[-1])
                RECORDS.labels(self.site.name, topic).inc()
        except BaseException:
            # The pipeline may be halfway through a reading, or ahead of its records. It must never be saved.
            if self.tenure is tenure:
                self.tenure = None
            raise
        if sends:
            asyncio.gather(*sends).add_done_callback(partial(_observe_latency, envelope.stamp_s))

    async def _watch_for_silence(self, tenure: _Tenure) -> None:
        """The verdict goes through the ordered topic, so that working through that again gives the same alarm."""
        pipeline = tenure.intake.pipeline
        if time.monotonic() - tenure.heard_at > pipeline.silence_limit_s and not pipeline.progress.alarms.level(
            "silence"
        ):
            tenure.heard_at = time.monotonic()
            marker = encode_envelope(Silence(pipeline.progress.taken, round(time.time())))
            self.deliveries.add(
                await self.link.producer.send(self.partition.topic, marker, partition=self.partition.partition)
            )


def _observe_latency(stamp_s: float, sent: asyncio.Future) -> None:
    if not sent.cancelled() and sent.exception() is None:
        BROKER_TO_OUTPUT.observe(max(0.0, time.time() - stamp_s))
