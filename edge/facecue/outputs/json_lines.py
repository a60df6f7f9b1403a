"""One line of JSON an event, on standard output."""

import sys

from facecue.outputs.base import Output, OutputError
from facecue.outputs.encoding import event_json
from facecue.outputs.settings import StdoutSettings
from facecue.visits.events import Event


class JsonLines(Output):
    name = "stdout"

    def __init__(self, settings: StdoutSettings) -> None:
        if sys.stdout is None:
            raise OutputError("standard output is closed; set `enabled = false` under [stdout]")
        self.reader_gone = False
        self._updates = settings.updates
        # Beneath the buffer: a write stuck on a full pipe would hold the buffer's lock,
        # and Python aborts at exit if it cannot take that.
        self._stream = getattr(sys.stdout.buffer, "raw", sys.stdout.buffer)

    def wants(self, event: Event) -> bool:
        return self._updates or event.type != "update"

    def handle(self, event: Event) -> None:
        try:
            self._stream.write(event_json(event) + b"\n")
        except BrokenPipeError:
            self.reader_gone = True
        except OSError as error:
            raise OutputError(f"cannot write events: {error.strerror}") from error
