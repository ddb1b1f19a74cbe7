"""Files through the pipeline, with no broker."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tqdm import tqdm

from streams import records
from streams.errors import Refused, UserError
from streams.files import FileReadings
from streams.maintenance import Notice
from streams.pipeline.site import Pipeline
from streams.records import ENCODERS, OUTPUTS, Output


def replay(pipeline: Pipeline, readings: FileReadings, notices: Iterable[Notice] = ()) -> Iterator[Output]:
    yield from readings.rejected
    for notice in notices:
        yield from pipeline.expect(notice)
    for reading, origin in tqdm(readings, "replay", unit=" readings", leave=False, disable=None):
        try:
            yield from pipeline.take(reading)
        except Refused as refusal:
            yield records.rejected(pipeline.site.name, reading.source, str(refusal), origin, reading.to_message())


def output_path(folder: Path, topic: str) -> Path:
    return folder / f"{topic}.jsonl"


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """A draft folder whose files move into `folder` once all are written, so a failure leaves the earlier ones."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as draft:
            yield Path(draft)
            for path in list(Path(draft).iterdir()):
                path.replace(folder / path.name)
    except FileExistsError:
        raise UserError(f"{folder}: is a file, not a folder") from None
    except OSError as problem:
        raise UserError(f"{folder}: cannot write there: {problem.strerror or problem}") from None


def write_outputs(outputs: Iterable[Output], folder: Path) -> Counter[str]:
    """Write a file for each output, and return how many records each has."""
    folder.mkdir(parents=True, exist_ok=True)
    counts = Counter(dict.fromkeys(OUTPUTS, 0))
    with ExitStack() as stack:
        files = {topic: stack.enter_context(output_path(folder, topic).open("wb")) for topic in OUTPUTS}
        for topic, record in outputs:
            files[topic].write(ENCODERS["json"](record) + b"\n")
            counts[topic] += 1
    return counts


def read_output(folder: Path, topic: str) -> Iterator[records.Record]:
    with output_path(folder, topic).open("rb") as file:
        yield from map(records.decode_record, file)
