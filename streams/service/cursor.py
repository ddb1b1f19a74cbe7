"""Every message of a partition, once and in order.

Faust alone does not give that: around a rebalance it can pass over messages, or deliver them twice.
"""

from faust.types import TP, Message

from streams.service.link import TopicShrank
from streams.service.probe import Delivery, Probe


class Cursor:
    """A call that fails leaves it where it was."""

    def __init__(self, probe: Probe, partition: TP, next_offset: int):
        self.probe = probe
        self.partition = partition
        self.next_offset = next_offset
        # The first offset that the broker did not have when last asked.
        self.end_offset = 0

    @property
    def has_unread(self) -> bool:
        return self.next_offset < self.end_offset

    def has_passed(self, message: Message) -> bool:
        return message.offset < self.next_offset

    def ends_at(self, offset: int) -> None:
        if offset < self.next_offset:
            raise TopicShrank(f"{self.partition.topic} ends at offset {offset}, but was read to {self.next_offset}")
        self.end_offset = offset

    async def towards(self, message: Message) -> list[Delivery]:
        """Some of what Faust passed over, or else its message."""
        if self.has_passed(message):
            return []
        if message.offset > self.next_offset:
            return await self._read(message.offset)
        self.next_offset += 1
        return [Delivery(message.offset, message.timestamp, message.value)]

    async def catch_up(self) -> list[Delivery]:
        """Some of the unread messages, straight from the broker, for when Faust brings none."""
        return await self._read(self.end_offset)

    async def _read(self, end_offset: int) -> list[Delivery]:
        deliveries, self.next_offset = await self.probe.read(self.partition, self.next_offset, end_offset)
        return deliveries
