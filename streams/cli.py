"""The command line's arguments, and how it exits."""

import argparse
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NoReturn

from streams import commands
from streams.errors import UserError
from streams.kafka.broker import MECHANISMS, PASSWORD_VARIABLE
from streams.records import ENCODERS, OUTPUTS

DEFAULT_BROKER = "127.0.0.1:9092"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message} (see {self.prog} --help)\n")


def _matching(pattern: str, description: str) -> Callable[[str], str]:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"{text!r} is not {description}")
        return text

    return check


def _whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def check(text: str) -> int:
        if not (text.isdecimal() and lowest <= int(text) <= highest):
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {lowest} to {highest}")
        return int(text)

    return check


_port = _whole_number(1, 65535)


def _broker(text: str) -> str:
    for address in text.split(","):
        _port(_matching(r"([\w.-]+|\[[\w:]+\]):\d+", "HOST:PORT")(address).rpartition(":")[2])
    return text


def _add_kafka_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("Kafka").add_argument
    prefix = _matching(r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}", "up to 60 letters, digits, dots, _ and -")
    add("--broker", type=_broker, default=DEFAULT_BROKER, metavar="HOST:PORT", help="default %(default)s")
    add("--prefix", type=prefix, default="slidewatch", help="of all topics; default %(default)s")
    add("--replication", type=_whole_number(1, 9), metavar="N", help="of new topics; default: the broker's")
    add("--tls", action="store_true", help="encrypt; implied by each of the options below")
    add("--ca-file", type=Path, metavar="FILE", help="the authority to trust; default: the system's")
    add("--cert-file", type=Path, metavar="FILE", help="this client's certificate, if the broker asks for one")
    add("--key-file", type=Path, metavar="FILE", help="its key, if that is not in the same file")
    add("--user", metavar="NAME", help="to sign in with SCRAM")
    add("--password-file", type=Path, metavar="FILE", help=f"default: the variable {PASSWORD_VARIABLE}")
    add("--mechanism", choices=MECHANISMS, default=MECHANISMS[0], help="default %(default)s")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="slidewatch", description="Landslide early warning: forecasts, checks and alarms.")
    parser.add_argument("--version", action="version", version=version("slidewatch"))
    choices = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], files: bool = False, kafka: bool = False) -> _Parser:
        added = choices.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        if files:
            added.add_argument("site", type=Path, metavar="SITE", help="the site file")
            added.add_argument("files", type=Path, nargs="+", metavar="FILE", help="CSV files of readings")
            added.add_argument("--maintenance", type=Path, metavar="FILE", help="a CSV file of maintenance notices")
        if kafka:
            _add_kafka_options(added)
        return added

    demo = command(commands.demo)
    demo.add_argument("--out", type=Path, default=Path("slidewatch-demo"), metavar="DIR", help="default %(default)s")
    demo.add_argument(
        "--broker",
        type=_broker,
        nargs="?",
        const=DEFAULT_BROKER,
        metavar="HOST:PORT",
        help="go through Kafka and a worker",
    )

    replay = command(commands.replay, files=True)
    replay.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the records and the report")
    replay.add_argument("--no-report", action="store_true", help="write the records only")

    train = command(commands.train, files=True)
    train.add_argument("--models", type=Path, required=True, metavar="DIR", help="where to save them")
    train.add_argument("--until", metavar="TIME", help="ignore readings after this ISO 8601 time")
    train.add_argument("--size", choices=("compact", "paper"), default="compact", help="of PDM-iTransformer")
    train.add_argument("--seed", type=_whole_number(0, 2**32), default=0, metavar="N", help="default 0")
    train.add_argument("--from", dest="donors", type=Path, metavar="PATH", help="start from other stations' models")

    backtest = command(commands.backtest, files=True)
    backtest.add_argument("--until", metavar="TIME", help="train up to here; default: 60%% of the steps")
    backtest.add_argument("--csv", type=Path, metavar="FILE", help="also write every lead's scores there")

    serve = command(commands.serve, kafka=True)
    serve.add_argument("sites", type=Path, nargs="+", metavar="SITE", help="site files")
    serve.add_argument(
        "--data", type=Path, default=Path("slidewatch-data"), metavar="DIR", help="Faust's folder; nothing is stored"
    )
    serve.add_argument(
        "--port", type=_port, default=6066, metavar="N", help="of /ready, /live and /metrics; default %(default)s"
    )
    serve.add_argument(
        "--host", default="127.0.0.1", metavar="ADDRESS", help="to bind that port to; default %(default)s"
    )
    serve.add_argument("--encoding", choices=ENCODERS, default="json", help="of the output topics; default json")
    serve.add_argument(
        "--stalled-after",
        dest="stalled_after_s",
        type=_whole_number(10, 86_400),
        default=180,
        metavar="SECONDS",
        help="without progress, until /live fails; default %(default)s",
    )
    for reader in (replay, backtest, serve):
        reader.add_argument("--models", type=Path, metavar="DIR", help="as written by train")

    send = command(commands.send, files=True, kafka=True)
    send.add_argument("--partial", action="store_true", help="the files need not have all of the site's columns")

    notice = command(commands.maintenance, kafka=True)
    notice.add_argument("site", type=Path, metavar="SITE", help="the site file")
    notice.add_argument("station", metavar="STATION", help="as named in the site file")
    notice.add_argument("--at", required=True, metavar="TIME", help="when the work began: ISO 8601, or now")
    notice.add_argument("--until", metavar="TIME", help="when it ends, at most a day later; no reading counts before")
    notice.add_argument("--relearn", action="store_true", help="also forget the station's usual movement")
    notice.add_argument("--note", metavar="TEXT", help="one line for the alarm's message")

    tail = command(commands.tail, kafka=True)
    tail.add_argument("--topic", choices=OUTPUTS, action="append", help="only this one; may be repeated")
    position = tail.add_mutually_exclusive_group()
    position.add_argument("--new", action="store_true", help="skip what is already there")
    position.add_argument("--no-follow", action="store_true", help="exit at the end of what is there")
    return parser


def _flush_output() -> None:
    """Left to Python's exit, a closed pipe or a full disk would print an exception."""
    try:
        if sys.stdout:
            sys.stdout.flush()
    except OSError as problem:
        # Python flushes standard output again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        problem.filename = "standard output"
        raise


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name that the terminal cannot show must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    options = argparse.Namespace(run=None)
    try:
        try:
            options = _parser().parse_args(arguments)
            options.run(options)
        finally:
            _flush_output()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # Only tail has done its job when its reader leaves. 141 is the shell's status for a broken pipe.
        return 0 if options.run is commands.tail else 141
    except (UserError, OSError) as problem:
        message = str(problem)
        if isinstance(problem, OSError) and problem.filename:
            message = f"{problem.filename}: {problem.strerror}"
        print(f"slidewatch: {message}", file=sys.stderr)
        return 1
    return 0
