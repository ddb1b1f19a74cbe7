import os
import subprocess

import pytest

from streams.cli import main
from tests import broker as kafka


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of an Apache Kafka: the one in BROKER, or one started for these tests."""
    if address := os.environ.get("BROKER"):
        yield address
        return
    if not kafka.can_run():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(kafka.ADVICE)
    folder, port = tmp_path_factory.mktemp("kafka"), kafka.free_port()
    with (
        (folder / "broker.log").open("w") as log,
        subprocess.Popen(kafka.prepare(folder, port), stdout=log, stderr=log) as process,
    ):
        try:
            kafka.wait_until_listening(process, port)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The folder of a finished `slidewatch demo`: a site, its readings, trained models and their replay."""
    folder = tmp_path_factory.mktemp("demo")
    assert main(["demo", "--out", str(folder)]) == 0
    return folder
