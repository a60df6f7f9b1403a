"""Runs the user's program when a visit starts or ends: in order, with no shell."""

import logging
import os
import shutil
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from facecue.outputs.base import Output, OutputError
from facecue.outputs.encoding import event_json
from facecue.outputs.settings import CommandSettings
from facecue.visits.events import Event

log = logging.getLogger(__name__)

STDERR = 2
# With these, a program that knows systemd would report to it in the service's name.
SYSTEMD_VARIABLES = ("NOTIFY_SOCKET", "WATCHDOG_USEC", "WATCHDOG_PID")
NO_SHELL = "no shell is used, so give the program's full path and each argument as its own string"


class Command(Output):
    """Runs one program at a time.

    Args:
        saved_snapshot: Gives the file that holds a visit's picture, if there is one.
    """

    name = "command"

    def __init__(
        self, settings: CommandSettings, camera: str, saved_snapshot: Callable[[str], Path | None]
    ) -> None:
        self._arguments = {"start": settings.on_start, "end": settings.on_end}
        self._timeout_seconds = settings.timeout_seconds
        self._camera = camera
        self._saved_snapshot = saved_snapshot
        self._running: subprocess.Popen[bytes] | None = None
        for program in {arguments[0] for arguments in self._arguments.values() if arguments}:
            if shutil.which(program) is None:
                log.warning("command: %r is missing or not executable; %s", program, NO_SHELL)

    def wants(self, event: Event) -> bool:
        return bool(self._arguments.get(event.type))

    def handle(self, event: Event) -> None:
        arguments = self._arguments[event.type]
        # Only the program is logged, since arguments often hold a webhook's secret.
        what = f"on_{event.type} {arguments[0]!r}"
        try:
            process = self._running = subprocess.Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=STDERR,  # Standard output carries events alone.
                env=self._environment(event),
                start_new_session=True,
            )
        except OSError as error:
            raise OutputError(f"cannot run {what}: {error.strerror}; {NO_SHELL}") from error
        with process:
            try:
                process.communicate(event_json(event) + b"\n", self._timeout_seconds)
            except subprocess.TimeoutExpired:
                self.close()
                raise OutputError(
                    f"{what} was killed after {self._timeout_seconds:g} s; "
                    "raise `timeout_seconds` if it needs longer"
                ) from None
        if process.returncode:
            raise OutputError(f"{what} failed with status {process.returncode}")

    def close(self) -> None:
        """Kill the program, and whatever it started, if it is still running."""
        if (process := self._running) and process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

    def _environment(self, event: Event) -> dict[str, str]:
        inherited = {k: v for k, v in os.environ.items() if k not in SYSTEMD_VARIABLES}
        return inherited | {
            "FACECUE_EVENT": event.type,
            "FACECUE_ID": event.id,
            "FACECUE_CAMERA": self._camera,
            "FACECUE_COUNT": str(event.count),
            "FACECUE_SNAPSHOT": str(self._saved_snapshot(event.id) or ""),
        }
