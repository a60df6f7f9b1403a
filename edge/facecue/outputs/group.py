"""Opens the outputs that the settings ask for, and passes each event to all of them."""

import time
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from facecue.outputs.base import Link, Output
from facecue.outputs.command import Command
from facecue.outputs.json_lines import JsonLines
from facecue.outputs.settings import OutputSettings
from facecue.outputs.snapshots import Snapshots
from facecue.outputs.worker import Worker
from facecue.visits.events import Event

CLOSE_SECONDS = 3.0
SNAPSHOT_WAIT_SECONDS = 2.0


class Outputs:
    """Every configured output, each on a thread of its own.

    Args:
        live: False for a video file: `send` and `close` then wait for slow outputs,
            so that nothing is dropped.

    Raises:
        OutputError: An output cannot start. An unreachable broker is no error; it is retried.
    """

    def __init__(self, settings: OutputSettings, link: Link, live: bool = True) -> None:
        self._live = live
        self._closed = False
        self._workers: list[Worker] = []
        self._stdout: JsonLines | None = None
        with ExitStack() as on_failure:
            on_failure.push(self)
            self._open(settings, link)
            on_failure.pop_all()

    def _open(self, settings: OutputSettings, link: Link) -> None:
        if settings.stdout.enabled:
            self._stdout = JsonLines(settings.stdout)
            self._start(self._stdout)

        if settings.snapshots:
            snapshots = Snapshots(settings.snapshots, settings.name)
            writer = self._start(snapshots)

        def saved_snapshot(visit_id: str) -> Path | None:
            if not settings.snapshots:
                return None
            # The writer is sent each event before the command is, so the file is on its way.
            writer.wait_until_idle(SNAPSHOT_WAIT_SECONDS)
            return snapshots.path_of(visit_id)

        if settings.command:
            self._start(Command(settings.command, settings.name, saved_snapshot))

        # aiohttp and paho take memory, so they load only when they are wanted.
        if settings.preview:
            from facecue.outputs.preview.server import Preview

            self._start(Preview(settings.preview, settings.name, link))
        if settings.mqtt:
            from facecue.outputs.mqtt import Mqtt

            self._start(Mqtt(settings.mqtt, settings.name, link, restore_pause=self._live))

    def _start(self, output: Output) -> Worker:
        self._workers.append(Worker(output, self._live))
        return self._workers[-1]

    @property
    def reader_gone(self) -> bool:
        """Whether the program that read standard output has closed it."""
        return self._stdout is not None and self._stdout.reader_gone

    @property
    def failed(self) -> bool:
        """Whether any output has lost an event."""
        return any(worker.failed for worker in self._workers)

    def send(self, event: Event) -> None:
        for worker in self._workers:
            worker.send(event)

    def close(self, hurry: bool = False) -> None:
        """Deliver what is queued; for a live source or in a hurry, only for a few seconds."""
        if self._closed:
            return
        self._closed = True
        deadline = time.monotonic() + CLOSE_SECONDS if self._live or hurry else None

        def close_one(worker: Worker) -> None:
            worker.close(deadline and max(0, deadline - time.monotonic()))

        with ExitStack() as stack:
            for worker in self._workers:
                worker.finish()
                stack.callback(close_one, worker)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.close(hurry=error_type is not None)
