"""The first agent: sensor topics in, each site's `ordered` topic out.

Which of two live topics is read first is chance. Writing the order down lets the processor repeat its work exactly.
"""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress

from aiokafka.errors import KafkaError
from faust.types import TP, Message, StreamT

from streams.kafka.topics import home_partition
from streams.maintenance import MAINTENANCE
from streams.service.cursor import Cursor
from streams.service.envelope import encode_envelope
from streams.service.link import Deliveries, Link
from streams.service.merge import Lane, Merge
from streams.service.metrics import timed
from streams.service.probe import Delivery, Probe
from streams.site import Site

# Fetching pauses for a lane that is this far ahead of the others, which bounds memory on a backlog.
FULL_LANE = 2000
COMMIT_EVERY_S = 5.0
# A lane that is awaited for this long is read without Faust: it may have nothing but markers left.
PATIENCE_S = 0.1

log = logging.getLogger(__name__)


class _Assignment:
    """The sequencer's state from one rebalance to the next. After each, reading restarts at the committed offsets."""

    def __init__(self) -> None:
        self.inbox: deque[Message] = deque()
        self.cursors: dict[TP, Cursor] = {}
        self.lanes: dict[TP, Lane] = {}
        self.merges: dict[str, Merge] = {}
        self.awaited_since: dict[TP, float] = {}
        self.released: dict[TP, int] = {}


class Sequencer:
    def __init__(self, link: Link, probe: Probe, sites: list[Site]):
        self.link = link
        self.probe = probe
        self.sources = {
            link.topics.sensor(site, name): (site, name) for site in sites for name in (MAINTENANCE, *site.sources)
        }
        self.assignment: _Assignment | None = None
        self.deliveries = Deliveries()
        self.woken = asyncio.Event()
        self.progressed_at = self.committed_at = time.monotonic()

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
                await self._survey(assignment)
            except KafkaError as problem:
                log.warning("Cannot read the sensor topics: %s", problem)
                await asyncio.sleep(1)
                self.woken.set()
                continue
            await self._release(assignment)
            self.progressed_at = time.monotonic()
            if time.monotonic() - self.committed_at >= COMMIT_EVERY_S:
                await self.commit()

    async def commit(self) -> None:
        self.committed_at = time.monotonic()
        if (assignment := self.assignment) and assignment.released:
            offsets, assignment.released = assignment.released, {}
            await self.deliveries.confirm()
            await self.link.commit(offsets)

    async def _survey(self, assignment: _Assignment) -> None:
        """Take in the messages at hand, and only then ask where the topics end.

        Whatever was published before one of those messages is then known to exist.
        """
        if not assignment.lanes:
            await self._open_lanes(assignment, self.link.app.consumer.assignment())
        for _ in range(len(assignment.inbox)):
            message = assignment.inbox.popleft()
            while (cursor := assignment.cursors.get(message.tp)) and not cursor.has_passed(message):
                self._receive(assignment, message.tp, await cursor.towards(message))
        for partition, since in assignment.awaited_since.items():
            if time.monotonic() - since >= PATIENCE_S and not assignment.lanes[partition].queue:
                self._receive(assignment, partition, await assignment.cursors[partition].catch_up())
                assignment.awaited_since[partition] = time.monotonic()
        ends = await self.probe.ends(assignment.lanes) if assignment.lanes else {}
        for partition, cursor in assignment.cursors.items():
            cursor.ends_at(ends[partition])
            assignment.lanes[partition].has_unread = cursor.has_unread

    async def _open_lanes(self, assignment: _Assignment, partitions: Iterable[TP]) -> None:
        assignment.cursors = {
            partition: Cursor(self.probe, partition, await self.probe.start_offset(partition))
            for partition in sorted(partitions)
            if partition.topic in self.sources
        }
        assignment.lanes = {tp: Lane(self.sources[tp.topic][1], tp.partition) for tp in assignment.cursors}
        for name, site in {site.name: site for site, _ in self.sources.values()}.items():
            own = [lane for partition, lane in assignment.lanes.items() if self.sources[partition.topic][0] is site]
            assignment.merges[name] = Merge(site, own)

    def _receive(self, assignment: _Assignment, partition: TP, deliveries: list[Delivery]) -> None:
        merge = assignment.merges[self.sources[partition.topic][0].name]
        for delivery in deliveries:
            with timed("decode"):
                merge.receive(assignment.lanes[partition], *delivery, time.time())

    async def _release(self, assignment: _Assignment) -> None:
        for merge in assignment.merges.values():
            home = TP(self.link.topics.ordered(merge.site), home_partition(merge.site))
            for lane, arrival in merge.release(time.time()):
                self.deliveries.add(await self.link.send_to(home, encode_envelope(arrival)))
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
