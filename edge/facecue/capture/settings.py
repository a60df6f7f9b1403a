"""The `[camera]` table, and what its `source` can name."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote, unquote_to_bytes, urlsplit

from msgspec import Meta, Struct

STREAM_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}

Pixels = Annotated[int, Meta(ge=64, le=8192)]
Text = Annotated[str, Meta(min_length=1, max_length=2048)]


@dataclass(frozen=True)
class PiPort:
    number: int


@dataclass(frozen=True)
class UsbDevice:
    path: Path


@dataclass(frozen=True)
class Stream:
    """A network camera. Only `host` and `port` may be shown: paths hold passwords too."""

    url: str = field(repr=False)
    host: str
    port: int


Address = PiPort | UsbDevice | Stream | Path


class CameraSettings(Struct, frozen=True, kw_only=True):
    source: Text | Annotated[int, Meta(ge=0, le=255)] = "picamera"
    username: Text | None = None
    password: Text | None = None
    width: Pixels = 1280
    height: Pixels = 960
    search_size: Pixels = 640
    fps: Annotated[float, Meta(ge=1, le=120)] = 30
    rotation: Literal[0, 90, 180, 270] = 0
    flip_horizontal: bool = False
    flip_vertical: bool = False
    timeout_seconds: Annotated[float, Meta(ge=0.1, le=60)] = 5

    def __post_init__(self) -> None:
        if self.password and not self.username:
            raise ValueError("`password` has no effect without `username`; set that too")
        self.address()

    def __repr__(self) -> str:
        return f"CameraSettings({self.address()!r}, ...)"

    def address(self) -> Address:
        """What `source` names: a plain path is a video file."""
        source = str(self.source).strip()
        if match := re.fullmatch(r"picamera2?(?::([0-9]))?", source, re.IGNORECASE):
            return PiPort(int(match[1] or 0))
        if re.fullmatch(r"[0-9]{1,3}", source):
            return UsbDevice(Path(f"/dev/video{int(source)}"))
        if source.startswith("/dev/") and not source.startswith("/dev/shm/"):
            return UsbDevice(Path(source))
        if "://" in source:
            return _stream(source, self.username, self.password)
        if re.search(r":.*@", source) and not Path(source).exists():
            raise ValueError("`source` looks like a stream's address; start it with rtsp://")
        return Path(source)


def _stream(url: str, username: str | None, password: str | None) -> Stream:
    """Rewrite the login in percent-encoding, whether or not it was typed in it."""
    scheme, _, rest = url.partition("://")
    scheme = scheme.lower()
    if scheme not in STREAM_PORTS:
        raise ValueError(f"a stream's `source` must start with {'://, '.join(STREAM_PORTS)}://")
    # The last @ ends the login, so a password may hold any character as it is.
    typed, _, place = rest.rpartition("@")
    if "/" in typed.partition(":")[0]:
        typed, place = "", rest
    if username:
        login = [username.encode(), (password or "").encode()]
    else:
        login = [unquote_to_bytes(part) for part in typed.split(":", 1) if typed]
    try:
        parts = urlsplit(f"//{place}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host:
        raise ValueError(f"`source` needs a host and a valid port, as in {scheme}://HOST:PORT/PATH")
    prefix = ":".join(quote(part, safe="") for part in login) + "@" if login else ""
    return Stream(f"{scheme}://{prefix}{place}", host, port or STREAM_PORTS[scheme])
