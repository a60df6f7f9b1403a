"""What a timing depends on: the board, its heat and its power. Nothing here identifies it."""

import os
import platform
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

# The low bits of `vcgencmd get_throttled`. Sixteen places up, each means "at some time since boot".
THROTTLE_FLAGS = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")


@dataclass(frozen=True)
class Board:
    """A value is None where the system does not give it."""

    model: str
    machine: str
    cores: int | None
    governor: str | None
    temperature_celsius: float | None
    throttling: list[str] | None


def read_board(root: Path = Path("/")) -> Board:
    def read(path: str) -> str:
        try:
            return (root / path).read_text().strip("\0\n")
        except OSError:
            return ""

    processor = re.search(r"^model name\s*: (.+)", read("proc/cpuinfo"), re.MULTILINE)
    millidegrees = read("sys/class/thermal/thermal_zone0/temp")
    return Board(
        model=read("proc/device-tree/model") or (processor[1] if processor else "unknown"),
        machine=platform.machine(),
        cores=os.cpu_count(),
        governor=read("sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
        temperature_celsius=int(millidegrees) / 1000 if millidegrees else None,
        throttling=_throttling(),
    )


def _throttling() -> list[str] | None:
    try:
        answer = subprocess.run(["vcgencmd", "get_throttled"], capture_output=True, timeout=5)
        bits = int(answer.stdout.removeprefix(b"throttled="), 16)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return [
        flag if bits >> bit & 1 else f"{flag} since boot"
        for bit, flag in enumerate(THROTTLE_FLAGS)
        if bits >> bit & 0x10001
    ]
