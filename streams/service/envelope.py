"""The messages of a site's internal `ordered` topic. They hold every decision that needed a clock."""

import msgspec


class Arrival(msgspec.Struct, tag="arrival/1", array_like=True):
    """A message from a sensor topic."""

    source: str
    partition: int
    offset: int
    stamp_s: float
    message: bytes
    refusal: str | None = None


class Silence(msgspec.Struct, tag="silence/1", array_like=True):
    """The worker saw nothing arrive for too long, when the site had taken this many readings."""

    taken: int
    stamp_s: float


encode_envelope = msgspec.msgpack.Encoder().encode
decode_envelope = msgspec.msgpack.Decoder(Arrival | Silence).decode
