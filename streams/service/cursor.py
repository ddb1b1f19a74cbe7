"""Every message of a partition, once and in order.

Faust alone does not give that: around a rebalance it can pass over messages, or deliver them twice.
"""

from faust.types import TP, Message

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

    async def through(self, message: Message) -> list[Delivery]:
        """What Faust passed over, and then its message."""
        if message.offset < self.next_offset:
            return []
        deliveries, offset = [], self.next_offset
        while offset < message.offset:
            missed, offset = await self.probe.read(self.partition, offset, message.offset)
            deliveries += missed
        self.next_offset = message.offset + 1
        return [*deliveries, Delivery(message.offset, message.timestamp, message.value)]

    async def catch_up(self) -> list[Delivery]:
        """Some of the unread messages, straight from the broker, for when Faust brings none."""
        deliveries, self.next_offset = await self.probe.read(self.partition, self.next_offset, self.end_offset)
        return deliveries
