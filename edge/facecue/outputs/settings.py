"""The outputs' tables in the settings file. Each output but `stdout` is off without its table."""

import re
import socket
from ipaddress import ip_address
from typing import Annotated

from msgspec import Meta, Struct, field

MIN_TOKEN_LENGTH = 16

Text = Annotated[str, Meta(min_length=1, max_length=1024)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Arguments = Annotated[tuple[str, ...], Meta(max_length=256)]


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of the settings file. Its repr holds no values, as some are passwords."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"


class StdoutSettings(Table, frozen=True):
    enabled: bool = True
    updates: bool = True


class MqttSettings(Table, frozen=True):
    host: Text
    port: Port | None = None
    username: Text | None = None
    password: Text | None = None
    tls: bool = False
    ca_file: Text | None = None
    cert_file: Text | None = None
    key_file: Text | None = None
    topic: Text | None = None
    discovery: bool = True
    discovery_prefix: Text = "homeassistant"
    updates: bool = False
    snapshot: bool = False
    retain_snapshot: bool = False

    def __post_init__(self) -> None:
        _check_host(self.host, "`port`, `username`, `password` and `tls`")
        for key in ("topic", "discovery_prefix"):
            topic = getattr(self, key)
            if topic and (re.search(r"[+#]|^\$|/$", topic) or not topic.isprintable()):
                raise ValueError(
                    f"`{key}` is {topic!r}; it must be printable, hold no + or #, "
                    "and neither start with $ nor end with /"
                )
        for key, needed in (
            ("password", "username"),
            ("ca_file", "tls"),
            ("cert_file", "tls"),
            ("key_file", "cert_file"),
            ("retain_snapshot", "snapshot"),
        ):
            if getattr(self, key) and not getattr(self, needed):
                raise ValueError(f"`{key}` has no effect without `{needed}`; set that too")

    @property
    def effective_port(self) -> int:
        return self.port or (8883 if self.tls else 1883)


class SnapshotSettings(Table, frozen=True):
    directory: Text
    max_megabytes: Annotated[float, Meta(gt=0, le=1_000_000)] = 200
    max_age_days: Annotated[float, Meta(gt=0, le=36_500)] = 30


class CommandSettings(Table, frozen=True):
    on_start: Arguments = ()
    on_end: Arguments = ()
    timeout_seconds: Annotated[float, Meta(gt=0, le=3600)] = 10

    def __post_init__(self) -> None:
        if not (self.on_start or self.on_end):
            raise ValueError('set `on_start` or `on_end`, such as ["/usr/bin/logger", "a face"]')
        if any("\0" in argument for argument in self.on_start + self.on_end):
            raise ValueError("a command's arguments cannot hold a NUL character")


class PreviewSettings(Table, frozen=True):
    host: Text = "127.0.0.1"
    port: Port = 8080
    token: Text | None = None

    def __post_init__(self) -> None:
        _check_host(self.host, "`port` and `token`")
        remedy = "`openssl rand -hex 16` makes one"
        if self.token is None and not is_loopback(self.host):
            raise ValueError(
                f"`host` {self.host!r} shows the camera to other machines, "
                f"so it needs a `token`; {remedy}"
            )
        if self.token is not None and len(self.token) < MIN_TOKEN_LENGTH:
            raise ValueError(f"`token` needs {MIN_TOKEN_LENGTH} characters or more; {remedy}")


class OutputSettings(Table, frozen=True):
    """The camera's name, and every output's table."""

    name: Annotated[str, Meta(min_length=1, max_length=100)] = field(
        default_factory=socket.gethostname
    )
    stdout: StdoutSettings = field(default_factory=StdoutSettings)
    mqtt: MqttSettings | None = None
    snapshots: SnapshotSettings | None = None
    command: CommandSettings | None = None
    preview: PreviewSettings | None = None


def _check_host(host: str, other_keys: str) -> None:
    if re.search(r"[/@\s]", host) or host.count(":") == 1:
        raise ValueError(f"`host` takes a bare name or address; {other_keys} are keys of their own")


def is_loopback(host: str) -> bool:
    """Whether only this machine can be meant by `host`."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
