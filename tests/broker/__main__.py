"""`make broker`: run Apache Kafka in the foreground, keeping its data in .kafka/data."""

import os
import sys

from tests.broker import ADVICE, HOME, can_run, prepare

if not can_run():
    sys.exit(ADVICE)
command = prepare(HOME / "data", 9092)
print("Apache Kafka is starting on 127.0.0.1:9092. Ctrl-C stops it.", flush=True)
os.execvp(command[0], command)
