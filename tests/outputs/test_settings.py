import re

import msgspec
import pytest

from facecue.outputs.encoding import slug
from facecue.outputs.settings import OutputSettings
from tests.outputs.kit import AWKWARD_NAMES

SECRET = "p@ss#w%rd/0123456789"


def test_by_default_no_picture_is_stored_or_sent():
    settings = OutputSettings()
    assert (settings.mqtt, settings.snapshots, settings.command, settings.preview) == (None,) * 4
    settings = msgspec.convert({"mqtt": {"host": "broker"}, "preview": {}}, OutputSettings)
    assert not settings.mqtt.snapshot
    assert settings.preview.host == "127.0.0.1"


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"mqtt": {"host": f"mqtt://me:{SECRET}@broker"}}, "bare name"),
        ({"mqtt": {"host": "broker:1883"}}, "`port`"),
        ({"mqtt": {"host": "broker", "password": SECRET}}, "without `username`"),
        ({"mqtt": {"host": "broker", "ca_file": "ca.pem"}}, "without `tls`"),
        ({"mqtt": {"host": "broker", "retain_snapshot": True}}, "without `snapshot`"),
        ({"mqtt": {"host": "broker", "topic": "door/#"}}, "door/#"),
        ({"mqtt": {"host": "broker", "discovery_prefix": "ha/"}}, "discovery_prefix"),
        ({"snapshots": {"directory": "here", "max_megabytes": float("nan")}}, "max_megabytes"),
        ({"command": {}}, "on_start"),
        ({"command": {"on_start": "echo hello"}}, "array"),
        ({"command": {"on_end": ["echo", "\0"]}}, "NUL"),
        ({"preview": {"host": "0.0.0.0"}}, "needs a `token`"),
        ({"preview": {"host": "pi.local"}}, "needs a `token`"),
        ({"preview": {"host": "localhost:8080"}}, "bare name"),
        ({"preview": {"host": "http://localhost"}}, "bare name"),
        ({"preview": {"token": "short"}}, "16 characters"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tables, cause):
    with pytest.raises(msgspec.ValidationError, match=cause) as refusal:
        msgspec.convert(tables, OutputSettings)
    assert SECRET not in str(refusal.value)


def test_a_repr_holds_no_secret():
    table = {"host": "::1", "username": "me", "password": SECRET}
    settings = msgspec.convert({"mqtt": table, "preview": {"token": SECRET}}, OutputSettings)
    assert SECRET not in repr((settings, settings.mqtt, settings.preview))


def test_slugs_are_plain_and_keep_names_apart():
    names = [*AWKWARD_NAMES, "裏口", "Front Door e", "x" * 100, "x" * 99, " "]
    slugs = {slug(name) for name in names}
    assert len(slugs) == len(names)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{0,60}", each) for each in slugs)
    assert slug("Front Door") == "front-door"
