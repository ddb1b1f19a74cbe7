"""Faust, set up as the worker needs it."""

from pathlib import Path

import faust

from streams.kafka.broker import Broker


class _App(faust.App):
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
        # A restarted worker waits this long for the group to give up on its dead self.
        broker_session_timeout=10,
        broker_heartbeat_interval=2,
    )
