"""Reports the progress of long loops to a listener."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

Listener: TypeAlias = Callable[[str, int, int], None]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listen_to_progress(listener: Listener) -> Iterator[None]:
    """Within the block, long loops call ``listener(stage, completed_count, total_count)``."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report_progress(stage: str, completed_count: int, total_count: int) -> None:
    """Call the current listener, if there is one."""
    if listener := _listener.get():
        listener(stage, completed_count, total_count)
