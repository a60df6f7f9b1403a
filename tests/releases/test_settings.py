"""Every release's settings file still opens, and each of its values still arrives."""

import tomllib
from pathlib import Path

import msgspec
import pytest

from facecue.service.settings import Settings, all_keys, load_settings

FILES = sorted(
    Path(__file__).parent.glob("*/facecue.toml"),
    key=lambda path: [int(part) for part in path.parent.name.split(".")],
)


def by_key(document):
    """Each value under (table, key). The table is empty at the top of the file."""
    values = {}
    for name, value in document.items():
        if isinstance(value, dict):
            values |= {(name, key): each for key, each in value.items()}
        else:
            values["", name] = value
    return values


def written(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.parent.name)
def test_a_released_file_opens_with_each_value_intact(path):
    expected = by_key(written(path))
    loaded = by_key(msgspec.json.decode(msgspec.json.encode(load_settings(path))))
    assert {key: loaded.get(key) for key in expected} == expected


def test_the_newest_file_sets_every_key():
    document = written(FILES[-1])
    keys = {*by_key(document), *(("", name) for name in document)}
    assert keys == set(all_keys(msgspec.inspect.type_info(Settings)))
