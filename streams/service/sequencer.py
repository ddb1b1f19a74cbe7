"""The first agent: sensor topics in, each site's `ordered` topic out.

Which of two live topics is read first is chance. Writing the order down lets the processor repeat its work exactly.
"""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress

from aiokafka.errors import KafkaError
from faust.types import TP, Message, StreamT

from streams.kafka.topics import home_partition
from streams.service.envelope import encode_envelope
from streams.service.link import Deliveries, Link
from streams.service.merge import Lane, Merge
from streams.service.metrics import timed
from streams.service.probe import Probe
from streams.site import Site

# Fetching pauses for a lane that is this far ahead of the others, which bounds memory on a backlog.
FULL_LANE = 2000
COMMIT_EVERY_S = 5.0
# A lane that is awaited for this long may have nothing but markers left.
PATIENCE_S = 0.1

log = logging.getLogger(__name__)


class _Assignment:
    """The sequencer's state from one rebalance to the next. After each, reading restarts at the committed offsets."""

    def __init__(self) -> None:
        self.inbox: list[Message] = []
        self.lanes: dict[TP, Lane] = {}
        self.merges: dict[str, Merge] = {}
        self.awaited_since: dict[TP, float] = {}
        self.released: dict[TP, int] = {}


class Sequencer:
    def __init__(self, link: Link, probe: Probe, sites: list[Site]):
        self.link = link
        self.probe = probe
        self.sources = {link.topics.sensor(site, name): (site, name) for site in sites for name in site.sources}
        self.assignment: _Assignment | None = None
        self.deliveries = Deliveries()
        self.woken = asyncio.Event()
        self.broker_answered_at = self.committed_at = time.monotonic()

    def on_revoked(self) -> None:
        self.assignment = None

    def on_assigned(self) -> None:
        self.assignment = _Assignment()
        self.woken.set()

    async def consume(self, stream: StreamT) -> None:
        """Never waits: Faust has one fetcher, and a blocked agent would stop the topic that it is waiting for."""
        async for event in stream.events():
            if assignment := self.assignment:
                message = event.message
                assignment.inbox.append(message)
                lane = assignment.lanes.get(message.tp)
                if len(assignment.inbox) + (len(lane.queue) if lane else 0) > FULL_LANE:
                    self.link.app.consumer.on_buffer_full(message.tp)
                self.woken.set()

    async def run(self) -> None:
        while True:
            waiting = self.assignment and self.assignment.awaited_since
            with suppress(TimeoutError):
                async with asyncio.timeout(PATIENCE_S if waiting else COMMIT_EVERY_S):
                    await self.woken.wait()
            self.woken.clear()
            if not (assignment := self.assignment):
                continue
            try:
                messages = await self._survey(assignment)
            except KafkaError as problem:
                log.warning("The broker does not answer: %s", problem)
                await asyncio.sleep(1)
                self.woken.set()
                continue
            await self._release(assignment, messages)
            if time.monotonic() - self.committed_at >= COMMIT_EVERY_S:
                await self.commit()

    async def commit(self) -> None:
        self.committed_at = time.monotonic()
        if (assignment := self.assignment) and assignment.released:
            offsets, assignment.released = assignment.released, {}
            await self.deliveries.confirm()
            await self.link.commit(offsets)

    async def _survey(self, assignment: _Assignment) -> list[Message]:
        """Learn where the topics end, and take the messages that came before asking.

        Whatever was published before one of those is then known to exist.
        """
        if not assignment.lanes:
            await self._open_lanes(assignment, self.link.app.consumer.assignment())
        count = len(assignment.inbox)
        if assignment.lanes:
            for partition, end in (await self.probe.ends(assignment.lanes)).items():
                assignment.lanes[partition].end_offset = end
        else:
            # Another worker has the sensor topics. Ask all the same, for readiness.
            await self.probe.ends([TP(next(iter(self.sources)), 0)])
        self.broker_answered_at = time.monotonic()
        for partition, since in assignment.awaited_since.items():
            if time.monotonic() - since >= PATIENCE_S and all(message.tp != partition for message in assignment.inbox):
                lane = assignment.lanes[partition]
                lane.next_offset = await self.probe.first_message_from(partition, lane.next_offset)
                assignment.awaited_since[partition] = time.monotonic()
        messages, assignment.inbox = assignment.inbox[:count], assignment.inbox[count:]
        return messages

    async def _open_lanes(self, assignment: _Assignment, partitions: Iterable[TP]) -> None:
        lanes = {
            partition: Lane(
                self.sources[partition.topic][1], partition.partition, await self.probe.committed(partition)
            )
            for partition in sorted(partitions)
            if partition.topic in self.sources
        }
        for name, site in {site.name: site for site, _ in self.sources.values()}.items():
            own = [lane for partition, lane in lanes.items() if self.sources[partition.topic][0] is site]
            assignment.merges[name] = Merge(site, own)
        assignment.lanes = lanes

    async def _release(self, assignment: _Assignment, messages: list[Message]) -> None:
        for message in messages:
            with timed("decode"):
                merge = assignment.merges[self.sources[message.topic][0].name]
                merge.receive(
                    assignment.lanes[message.tp], message.offset, message.timestamp, message.value, time.time()
                )
        for merge in assignment.merges.values():
            topic, home = self.link.topics.ordered(merge.site), home_partition(merge.site)
            for lane, arrival in merge.release(time.time()):
                self.deliveries.add(await self.link.producer.send(topic, encode_envelope(arrival), partition=home))
                assignment.released[TP(self.link.topics.sensor(merge.site, lane.source), lane.partition)] = (
                    arrival.offset + 1
                )
        if assignment is not self.assignment:
            return
        now = time.monotonic()
        assignment.awaited_since = {
            partition: assignment.awaited_since.get(partition, now)
            for partition, lane in assignment.lanes.items()
            if lane.is_awaited
        }
        for partition, lane in assignment.lanes.items():
            if len(lane.queue) < FULL_LANE / 2:
                self.link.app.consumer.on_buffer_drop(partition)
