"""Asks the broker what it holds, on a connection of its own, since Faust's is parked in a long poll."""

from collections.abc import Iterable

from aiokafka import AIOKafkaConsumer, TopicPartition
from faust.types import TP


class Probe:
    def __init__(self, broker: str, group: str):
        # It reads the group's offsets, and never joins or commits.
        self.consumer = AIOKafkaConsumer(
            bootstrap_servers=broker,
            group_id=group,
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            fetch_max_wait_ms=10,
            max_partition_fetch_bytes=1024,
            request_timeout_ms=10_000,
        )

    async def committed(self, partition: TP) -> int:
        return await self.consumer.committed(TopicPartition(*partition)) or 0

    async def ends(self, partitions: Iterable[TP]) -> dict[TP, int]:
        found = await self.consumer.end_offsets([TopicPartition(*partition) for partition in partitions])
        return {TP(*partition): offset for partition, offset in found.items()}

    async def first_message_from(self, partition: TP, offset: int) -> int:
        """Passes over offsets that hold no message: transaction markers, and what retention has deleted."""
        own = TopicPartition(*partition)
        self.consumer.assign([own])
        try:
            self.consumer.seek(own, offset)
            messages = (await self.consumer.getmany(timeout_ms=50, max_records=1)).get(own)
            return messages[0].offset if messages else await self.consumer.position(own)
        finally:
            self.consumer.unsubscribe()
