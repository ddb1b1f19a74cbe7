"""A site's state in a Faust table: one entry for each station and driver, replaced as a whole or not at all."""

import asyncio
from collections.abc import Callable
from typing import Any

import faust

from models.state import pack, unpack
from streams.kafka.topics import SITE_PARTITIONS, home_partition
from streams.service.link import Link
from streams.site import Site

_HEAD = b"head"


class _StateTable(faust.Table):
    """A table that may be written outside an agent, and whose writes can be awaited."""

    home: int
    writes: list[asyncio.Future[Any]]

    def on_key_set(self, key: bytes, value: bytes) -> None:
        self.writes.append(self.send_changelog(self.home, key, value))

    async def write(self, entries: dict[bytes, bytes]) -> None:
        self.writes = []
        self.update(entries)
        await asyncio.gather(*self.writes)


class Checkpoints:
    """Each entry has two slots. New values go to the idle ones, and then one `head` record switches to them.

    A worker that dies halfway thus leaves the last whole checkpoint, even once the changelog is compacted.
    """

    def __init__(self, link: Link, site: Site):
        changelog = link.app.topic(
            link.topics.state(site),
            key_serializer="raw",
            value_serializer="raw",
            partitions=SITE_PARTITIONS,
            acks=False,
            allow_empty=True,
        )
        self.table = _StateTable(
            link.app, name=link.topics.state(site), changelog_topic=changelog, recovery_buffer_size=50
        )
        self.table.key_serializer = self.table.value_serializer = "raw"
        self.table.home = home_partition(site)
        link.app.tables.add(self.table)

    def load(self) -> dict[str, Any]:
        return {name: unpack(self.table[_key(name, slot)]) for name, slot in self._slots().items()}

    async def save(self, entries: dict[str, Any], still_ours: Callable[[], bool]) -> bool:
        """Returns whether the checkpoint now stands. Entries that are not given are kept."""
        slots, changed = self._slots(), {}
        for name, entry in entries.items():
            packed = pack(entry)
            if name not in slots or packed != self.table[_key(name, slots[name])]:
                slots[name] = 1 - slots.get(name, 1)
                changed[_key(name, slots[name])] = packed
        for writes in (changed, {_HEAD: pack(slots)}):
            if not still_ours():
                return False
            await self.table.write(writes)
        return True

    def _slots(self) -> dict[str, int]:
        return unpack(self.table[_HEAD]) if _HEAD in self.table else {}


def _key(name: str, slot: int) -> bytes:
    return f"{slot}/{name}".encode()
