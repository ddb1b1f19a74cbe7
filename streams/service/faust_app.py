"""Faust, set up as the worker needs it."""

import logging
from pathlib import Path

import faust

from models.layout import DAY_S
from streams.kafka.broker import Broker

# The group gives up on a dead worker after this long.
SESSION_TIMEOUT_S = 10


class _App(faust.App):
    logger = logging.getLogger("faust.app")

    def _create_directories(self) -> None:
        """Tables are in memory, so these would stay empty, and a disk that is full or read-only would stop us."""


def faust_app(broker: Broker, prefix: str, data: Path) -> faust.App:
    credentials = (
        faust.SASLCredentials(
            username=broker.user, password=broker.password, ssl_context=broker.tls, mechanism=broker.mechanism
        )
        if broker.user
        else broker.tls
    )
    return _App(
        prefix,
        broker=[f"kafka://{address}" for address in broker.address.split(",")],
        broker_credentials=credentials,
        datadir=data,
        # The changelog is the one copy of the state, so a wiped or corrupt disk costs nothing.
        store="memory://",
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
        stream_wait_empty=False,
        stream_recovery_delay=0,
        # A sensor topic that is made anew, or gains a partition, is not read until this has passed.
        consumer_metadata_max_age_ms=15_000,
        # One fetch of a backlog can take very long to work off. Past this limit the consumer leaves its group, and
        # Faust never joins again. `/live` is what reports a stall.
        broker_max_poll_interval=20 * DAY_S,
        broker_session_timeout=SESSION_TIMEOUT_S,
        broker_heartbeat_interval=2,
    )
