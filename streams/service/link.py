"""What the sequencer and the processor share: the Faust app, and a producer whose deliveries can be awaited."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import faust
from aiokafka import AIOKafkaProducer
from faust.types import TP, TopicT

from streams.kafka.topics import Topics


class TopicShrank(Exception):
    """It was made anew or lost its end, so what we know of its offsets and partitions no longer holds."""


@dataclass(frozen=True)
class Link:
    app: faust.App
    # Idempotent, unlike Faust's own: it retries through an outage, and leaves neither holes nor swaps.
    producer: AIOKafkaProducer
    topics: Topics

    def subscription(self, *names: str) -> TopicT:
        """Raw messages whose offsets only `commit` moves.

        Faust's acknowledgements would also cover a message whose handling raised, or that a rebalance skipped.
        """
        return self.app.topic(*names, key_serializer="raw", value_serializer="raw", acks=False, allow_empty=True)

    async def send_to(self, partition: TP, value: bytes | None, key: bytes | None = None) -> asyncio.Future[Any]:
        if partition.partition not in await self.producer.partitions_for(partition.topic):
            raise TopicShrank(f"{partition.topic} has no partition {partition.partition}")
        return await self.producer.send(partition.topic, value, key, partition.partition)

    async def commit(self, offsets: Mapping[TP, int]) -> None:
        # Faust has no public way to commit given offsets, which is one reason that its version is pinned.
        await cast(Any, self.app.consumer)._commit_offsets(offsets)


class Deliveries:
    """Sends that the broker has yet to acknowledge."""

    def __init__(self) -> None:
        self._open: set[asyncio.Future[Any]] = set()

    def add(self, sent: asyncio.Future[Any]) -> None:
        self._open.add(sent)
        sent.add_done_callback(self._forget_if_delivered)

    async def confirm(self) -> None:
        """Wait for all so far, and raise if any has ever failed."""
        await asyncio.shield(asyncio.gather(*self._open))

    def _forget_if_delivered(self, sent: asyncio.Future[Any]) -> None:
        if not sent.cancelled() and sent.exception() is None:
            self._open.discard(sent)
