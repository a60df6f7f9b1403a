"""Progress on stderr, for runs long enough to need it."""

import sys
import time

import click

_QUIET_SECONDS = 2.0
_TERMINAL_SECONDS, _LOG_SECONDS = 0.1, 10.0


class Progress:
    """One line that is redrawn on a terminal; in a log, a line now and then."""

    def __init__(self, total: int) -> None:
        self._total, self._done, self._shown = total, 0, False
        self._start, self._terminal = time.monotonic(), sys.stderr.isatty()
        self._due = self._start + _QUIET_SECONDS

    def advance(self) -> None:
        self._done, now = self._done + 1, time.monotonic()
        if now < self._due or self._done == self._total:
            return
        left = (now - self._start) * (self._total / self._done - 1)
        self.clear()
        click.echo(
            f"{self._done} of {self._total} images, {left:.0f} s left",
            err=True,
            nl=not self._terminal,
        )
        self._shown = self._terminal
        self._due = now + (_TERMINAL_SECONDS if self._terminal else _LOG_SECONDS)

    def clear(self) -> None:
        """Make way for other output."""
        if self._shown:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._shown, self._due = False, 0.0 if sys.stdout.isatty() else self._due
