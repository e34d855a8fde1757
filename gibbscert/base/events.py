"""Pass a job's progress and notices to whoever started it. By default they go to stderr."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Notice(NamedTuple):
    line: str


class Advance(NamedTuple):
    label: str
    done: int
    total: int
    line: str  # the progress as text; empty unless it is time to print it again


Event = Notice | Advance
Listener = Callable[[Event], object]


def write_line(event: Event) -> None:
    if event.line:
        sys.stderr.write(f"{event.line}\n")


_listener = ContextVar[Listener]("listener", default=write_line)


def listener() -> Listener:
    return _listener.get()


def listen(listener: Listener) -> None:
    """Send all later events to `listener`."""
    _listener.set(listener)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send events to `listener` within this context, and to the earlier one afterwards."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def emit(event: Event) -> None:
    _listener.get()(event)


def notify(text: str) -> None:
    emit(Notice(text))
