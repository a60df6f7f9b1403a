"""The thread and the bounded queue that keep a slow output from slowing detection."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from functools import partial

from facecue.outputs.base import Output, OutputError
from facecue.visits.events import Event

log = logging.getLogger(__name__)

CAPACITY = 128
# How soon the same complaint is logged again. Upkeep is retried all day, so it is kept quieter.
EVENT_REPEAT_SECONDS = 5
UPKEEP_REPEAT_SECONDS = 3600


class Worker:
    """Runs one output.

    Args:
        live: Whether events must be dropped when the output falls behind. Position updates go
            first, as they may fill only half the queue. If false, `send` waits for room.

    Attributes:
        failed: Whether any event was dropped or could not be handled.
    """

    def __init__(self, output: Output, live: bool = True) -> None:
        self.output = output
        self.failed = False
        self._live = live
        self._events: deque[Event] = deque()  # The first stays here while it is being handled.
        self._changed = threading.Condition()
        self._finishing = False
        self._behind = False
        self._last_complaint = ("", 0.0)
        self._thread = threading.Thread(target=self._run, name=output.name, daemon=True)
        self._thread.start()

    def send(self, event: Event) -> None:
        if not self.output.wants(event):
            return
        room = CAPACITY // 2 if event.type == "update" and not event.new_shot else CAPACITY
        with self._changed:
            if not self._live:
                self._changed.wait_for(lambda: len(self._events) < room)
            if len(self._events) < room:
                self._events.append(event)
                self._changed.notify_all()
                return
            was_behind, self._behind, self.failed = self._behind, True, True
        if not was_behind:
            log.warning("%s: too slow; dropping events until it catches up", self.output.name)

    def wait_until_idle(self, timeout_seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._events, timeout_seconds)

    def finish(self) -> None:
        """Have the thread end once its queue is empty."""
        with self._changed:
            self._finishing = True
            self._changed.notify_all()

    def close(self, timeout_seconds: float | None) -> None:
        """Wait for the queue to empty, abandon what is then left, and close the output."""
        self.finish()
        try:
            self._thread.join(timeout_seconds)
        finally:
            with self._changed:
                abandoned = len(self._events)
                self._events.clear()
            if abandoned:
                self.failed = True
                log.warning("%s: stopped with %d events undelivered", self.output.name, abandoned)
            self._attempt(self.output.close, 0)

    def _run(self) -> None:
        while True:
            self._attempt(self.output.tick, UPKEEP_REPEAT_SECONDS)
            with self._changed:
                self._changed.wait_for(
                    lambda: self._events or self._finishing, self.output.tick_seconds
                )
                if not self._events:
                    if self._finishing:
                        return
                    continue
                event = self._events[0]
            self._attempt(partial(self.output.handle, event), EVENT_REPEAT_SECONDS)
            with self._changed:
                if not self._events:  # `close` gave up on us.
                    return
                self._events.popleft()
                self._behind &= bool(self._events)
                self._changed.notify_all()

    def _attempt(self, action: Callable[[], None], repeat_seconds: float) -> None:
        try:
            action()
        except Exception as error:
            self.failed = True
            last_message, last_time = self._last_complaint
            if str(error) != last_message or time.monotonic() - last_time > repeat_seconds:
                self._last_complaint = (str(error), time.monotonic())
                unforeseen = not isinstance(error, OutputError)
                log.error("%s: %s", self.output.name, error, exc_info=unforeseen)
