"""Envelopes into a site's pipeline, each exactly once. No I/O: the processor feeds it."""

from typing import Any

from streams import records
from streams.errors import Refused
from streams.kafka.topics import Topics
from streams.pipeline.site import STATE_FORMAT, Pipeline
from streams.readings import decode
from streams.records import Output
from streams.service.envelope import Arrival, Silence
from streams.service.metrics import MESSAGES


class Intake:
    def __init__(self, pipeline: Pipeline, topics: Topics, stored: dict[str, Any]):
        self.pipeline = pipeline
        self.topics = topics
        pipeline.restore(stored)
        # The last offset and the latest timestamp taken from each partition of each sensor topic.
        self.marks: dict[str, tuple[int, float]] = stored["marks"]["marks"] if "marks" in stored else {}

    def snapshot(self) -> dict[str, Any]:
        return self.pipeline.snapshot() | {"marks": {"format": STATE_FORMAT, "marks": dict(self.marks)}}

    def take(self, envelope: Arrival | Silence) -> list[Output]:
        if isinstance(envelope, Silence):
            overtaken = envelope.taken != self.pipeline.progress.taken
            return [] if overtaken else self.pipeline.fall_silent(envelope.stamp_s)
        return self._take_arrival(envelope) if self._is_new(envelope) else []

    def _is_new(self, arrival: Arrival) -> bool:
        """Either agent may repeat itself after a crash. The timestamp tells that from a topic made anew."""
        lane = f"{arrival.partition}/{arrival.source}"
        offset, stamp_s = self.marks.get(lane, (-1, arrival.stamp_s))
        if arrival.offset <= offset and arrival.stamp_s <= stamp_s:
            return False
        self.marks[lane] = arrival.offset, max(stamp_s, arrival.stamp_s)
        return True

    def _take_arrival(self, arrival: Arrival) -> list[Output]:
        site, repeats = self.pipeline.site, self.pipeline.progress.repeats
        try:
            if arrival.refusal is not None:
                raise Refused(arrival.refusal)
            if arrival.source not in site.sources:
                raise Refused(f"{arrival.source} is no longer in the site file")
            outputs = self.pipeline.take(decode(site.sources[arrival.source], arrival.message, site.zone))
        except Refused as refusal:
            MESSAGES.labels(site.name, "rejected").inc()
            origin = f"{self.topics.sensor(site, arrival.source)}:{arrival.partition}:{arrival.offset}"
            return [records.rejected(site.name, arrival.source, str(refusal), origin, arrival.message)]
        MESSAGES.labels(site.name, "repeat" if self.pipeline.progress.repeats > repeats else "taken").inc()
        return outputs
