import asyncio
from types import SimpleNamespace

from aiokafka.admin import NewTopic
from faust.types import TP

from streams.kafka.broker import Broker
from streams.kafka.topics import create_missing
from streams.service.cursor import Cursor
from streams.service.probe import Probe


def test_messages_come_once_and_in_order_whatever_faust_delivers(deployment):
    values = [b"%d" % offset for offset in range(700)]
    asyncio.run(create_missing(Broker(deployment.broker), [NewTopic(f"{deployment.prefix}.numbers", 1, 1)]))
    deployment.publish("numbers", *values)

    async def read():
        probe, found = Probe(Broker(deployment.broker), deployment.prefix), []
        cursor = Cursor(probe, TP(f"{deployment.prefix}.numbers", 0), 0)
        await probe.start()
        try:
            for offset in (2, 3, 1, 3, 650, 40, 651):
                message = SimpleNamespace(offset=offset, timestamp=0.0, value=values[offset])
                while not cursor.has_passed(message):
                    found += await cursor.towards(message)
            cursor.ends_at(len(values))
            while cursor.has_unread:
                found += await cursor.catch_up()
        finally:
            await probe.stop()
        return [(delivery.offset, delivery.value) for delivery in found]

    assert asyncio.run(read()) == list(enumerate(values))
