"""The worker's Prometheus metrics."""

from contextlib import AbstractContextManager
from functools import cache

from prometheus_client import Counter, Gauge, Histogram

_STAGE = Histogram(
    "slidewatch_stage_seconds",
    "Time spent in one stage of the pipeline.",
    ["stage"],
    buckets=(0.00005, 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1),
)
BROKER_TO_OUTPUT = Histogram(
    "slidewatch_broker_to_output_seconds",
    "From a message's timestamp on the broker until the broker has acknowledged the records that it caused.",
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600),
)
MESSAGES = Counter(
    "slidewatch_messages", "Sensor messages, by what became of them: taken, repeat or rejected.", ["site", "outcome"]
)
RECORDS = Counter("slidewatch_records", "Records published, by output topic.", ["site", "topic"])
FAILURES = Counter("slidewatch_failures", "Times that the pipeline raised an error on a message.", ["site"])
SITE_RUNNING = Gauge("slidewatch_site_running", "1 for the sites that this worker has.", ["site"])
BROKER_UP = Gauge("slidewatch_broker_up", "1 if the broker answered when last asked.")
AGENT_WAITING = Gauge(
    "slidewatch_agent_waiting_seconds", "Since an agent last did work or found none to do, outages aside.", ["agent"]
)
MODEL_INFO = Gauge(
    "slidewatch_model_info", "1 for the trained models that a station has.", ["site", "station", "version"]
)
MODEL_FAILURES = Counter("slidewatch_model_failures", "Model files that could not be used.", ["site", "station"])

_stage_histogram = cache(_STAGE.labels)


def timed(stage: str) -> AbstractContextManager[object]:
    return _stage_histogram(stage).time()
