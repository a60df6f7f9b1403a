"""Telling systemd that the service is ready, alive, and how it is doing (sd_notify)."""

import logging
import os
import socket
import time

log = logging.getLogger(__name__)

LONGEST_PING_SECONDS = 1.0


class Notifier:
    """Speaks to the socket that systemd names. Outside systemd it does nothing."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no command that we run speaks in our name.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watchdog_seconds = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6
        self._ping_seconds = min(watchdog_seconds / 4 or LONGEST_PING_SECONDS, LONGEST_PING_SECONDS)
        self._next_ping = 0.0

    def send(self, message: str) -> None:
        if not self._address:
            return
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto(message.encode(errors="replace"), socket.MSG_DONTWAIT, self._address)
        except OSError as error:
            log.debug("cannot notify systemd: %s", error)

    def ping_is_due(self) -> bool:
        """True about once a second, however often it is asked."""
        if due := (now := time.monotonic()) >= self._next_ping:
            self._next_ping = now + self._ping_seconds
        return due
