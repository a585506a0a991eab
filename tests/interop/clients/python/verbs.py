"""What the two drivers share: the command line that ../scenarios.bats describes."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator

BROKERS = os.environ["MQ_BROKER"]
PASSWORD = os.environ.get("CLIENT_PASSWORD")


def read_lines() -> Iterator[tuple[bytes, bytes]]:
    for line in sys.stdin.buffer:
        key, _, value = line.removesuffix(b"\n").partition(b" ")
        yield key, value


def print_record(headers: list[tuple[str, bytes]], key: bytes, value: bytes) -> None:
    [(name, text)] = headers
    os.write(1, b"%s=%s %s %s\n" % (name.encode(), text, key, value))


def until_terminated() -> Iterator[None]:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    while not terminated.is_set():
        yield


def run(*verbs: Callable[..., None]) -> None:
    {verb.__name__: verb for verb in verbs}[sys.argv[1]](*sys.argv[2:])
