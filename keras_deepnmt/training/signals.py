"""Turns SIGTERM, SIGHUP and Ctrl-C into a request to stop after the update that is under way."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Iterator
from types import FrameType


class Interrupted(KeyboardInterrupt):
    """Training saved a checkpoint and stopped, because of the signal `number`."""

    def __init__(self, number: int) -> None:
        super().__init__(signal.Signals(number).name)
        self.number = number


@dataclasses.dataclass
class Received:
    """The signal that came, or 0."""

    number: int = 0


@contextlib.contextmanager
def deferred() -> Iterator[Received]:
    """Notes the signals in place of acting on them. A second Ctrl-C stops at once."""
    received = Received()

    def note(number: int, _: FrameType | None) -> None:
        if received.number == number == signal.SIGINT:
            raise KeyboardInterrupt
        received.number = number

    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` asks the run to go on.
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers if on_main_thread}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
