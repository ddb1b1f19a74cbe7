"""A one-node Apache Kafka on loopback, fetched from Maven Central. Needs only the standard library."""

import base64
import fcntl
import hashlib
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

POM = Path(__file__).with_name("pom.xml")
HOME = Path(__file__).parents[2] / ".kafka"
ADVICE = (
    "Apache Kafka needs Java 17 or later and Maven: `apt install default-jre-headless maven`, or `brew install maven`"
)


def can_run():
    return bool(shutil.which("java") and shutil.which("mvn"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def jars():
    folder = HOME / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    HOME.mkdir(exist_ok=True)
    # Tests run in several processes.
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            subprocess.run(["mvn", "-q", "-B", "-f", POM, goal, f"-DoutputDirectory={partial}"], check=True)
            partial.rename(folder)
    return folder


def prepare(folder, port, more_settings=None, format_options=()):
    """Write the settings, format the storage if it is new, and return the command that runs the broker."""
    folder.mkdir(parents=True, exist_ok=True)
    controller = f"127.0.0.1:{free_port()}"
    settings = {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://{controller}",
        "advertised.listeners": f"PLAINTEXT://127.0.0.1:{port}",
        "log.dirs": folder / "log",
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 1,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 1,
        "group.initial.rebalance.delay.ms": 0,
        "log.cleaner.backoff.ms": 1000,
    }
    for key, value in (more_settings or {}).items():
        settings[key] = f"{settings[key]},{value}" if key.endswith("listeners") else value
    file = folder / "server.properties"
    file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
    java = [
        "java",
        "-Xmx512m",
        "-XX:TieredStopAtLevel=1",
        "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        "-cp",
        f"{jars()}/*",
    ]
    if not (folder / "log" / "meta.properties").exists():
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        options = [f"--cluster-id={cluster}", "-c", file, *format_options]
        subprocess.run([*java, "kafka.tools.StorageTool", "format", *options], check=True, stdout=subprocess.DEVNULL)
    return [*java, "kafka.Kafka", str(file)]


class Kafka:
    """A broker that can be killed, and started again with its data."""

    def __init__(self, folder, more_settings=None, format_options=()):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.command = prepare(folder, self.port, more_settings, format_options)
        self.process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, seconds=180):
        with (self.folder / "broker.log").open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.2)
        raise RuntimeError(f"Apache Kafka did not start: {(self.folder / 'broker.log').read_text()[-2000:]}")

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
