import random
import re
from itertools import product
from pathlib import Path

import msgspec
import pytest

from facecue.service.settings import Settings, SettingsError, all_keys, load_settings

ROOT = Path(__file__).parents[2]
SHIPPED = ROOT / "firmware_config/facecue.toml"
UNCOMMENTED = re.sub(r"(?m)^# (\w+ = |\[\w+\]$)", r"\1", SHIPPED.read_text())
UNCOMMENTED = UNCOMMENTED.replace("YOUR TOKEN", "0123456789abcdef")
EVERY_KEY = (ROOT / "tests/releases/0.1.0/facecue.toml").read_text(encoding="utf-8")
CLEAN = 'name = "Café"\n[camera]\nsource = "picamera"\n[visits]\nhold_seconds = 10\n'
OWN_KEYS = [
    (table, key)
    for table, key in all_keys(msgspec.inspect.type_info(Settings))
    if table in ("camera", "detector", "visits")
]


@pytest.fixture
def load(tmp_path):
    def load(content, **tables):
        path = tmp_path / "facecue.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_settings(path, **tables)

    return load


def test_the_shipped_file_stores_and_sends_nothing():
    settings = load_settings(SHIPPED)
    assert settings == msgspec.structs.replace(load_settings(), stdout=settings.stdout)
    assert not (settings.mqtt or settings.snapshots or settings.command or settings.preview)


def test_the_shipped_comments_show_every_key_with_its_true_default(load):
    shown, defaults = load(UNCOMMENTED), load_settings()
    for table, key in OWN_KEYS:
        assert f"\n{key} = " in UNCOMMENTED
        if (default := getattr(getattr(defaults, table), key)) not in (None, ()):
            assert getattr(getattr(shown, table), key) == default


def test_every_key_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [key for _, key in OWN_KEYS if f"`{key}`" not in page] == []


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", " \t\n  ").rstrip(),
        CLEAN.replace("[visits]", "[Visits]").replace("hold_seconds", "HOLD-SECONDS"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(load, saved):
    assert load(saved) == load(CLEAN) != load("")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[visits]\nhold_secnds = 1", "[visits] unknown key 'hold_secnds'; did you mean `hold_sec"),
        ("[visits]\nhold = 1", "did you mean `hold_seconds`?"),
        ("[camra]", "did you mean `camera`?"),
        ("rotation = 90", "it belongs under [camera]"),
        ("[camera]\nname = 'Door'", "it belongs at the top"),
        ("[stdout]\nhost = 'a'", "under [mqtt] or under [preview]"),
        ("[detector]\nzzz = 1", "the keys here are model, min_size"),
        ("[camera]\nrotation = -90", "one of 0, 90, 180, 270, not -90; try 270"),
        ("[camera]\nrotation = '180'", "not '180'; try 180"),
        ("[camera]\nflip_vertical = 'Yes'", "try true"),
        ("[camera]\nflip_vertical = True", "line 2"),
        ("[detector]\nthreshold = 50", "a number from 0.01 to 1, not 50; try 1"),
        ("[detector]\nthreshold = nan", "not nan"),
        ("[detector]\nmin_size = 40.4", "a whole number from 10 to 8192, not 40.4; try 40"),
        ("[detector]\nmax_size = 30", "[detector] `max_size` 30 is below `min_size` 40"),
        ("[detector]\nmin_size = 700", "no face could be found"),
        (f"[visits]\nignore_zones = {[[0, 0, 1, 1]] * 101}", "100"),
        ("[visits]\nignore_zones = [0, 0, 1, 1]", "each a list of 4"),
        ("[visits]\nignore_zones = [[0.5, 0.5, 0.9, 0.9]]", "leaves the picture"),
        ("[visits]\nhold_seconds = 1\nHold_Seconds = 2", "set twice"),
        ("[mqtt]\nport = 1883", "[mqtt] `host` must be set"),
        ("[command]\non_start = 'beep'", "takes a list"),
        ("name\u00a0= 'Door'", "plain spaces"),
        ("name = \u201cDoor\u201d", "straight quotes"),
        ('[camera]\npassword = "a\\ss"', "'single' if it holds a \\"),
        ("[visits]\n[visits]", "each table and key once"),
        ("camera = 'picamera'", "`camera` is a table"),
        ("[[camera]]", "`camera` is a table"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
        pytest.param("#\n" * 40_000, "larger than 64 KB", id="large"),
        pytest.param("a." * 30_000, "a line is longer", id="dotted"),
        pytest.param("a = " + "[\n" * 20_000, "nested too deeply", id="nested"),
        pytest.param("[camera]\nfps = " + "9" * 400, "from 1 to 120", id="huge"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(load, content, message):
    with pytest.raises(SettingsError, match=f"facecue.toml: .*{re.escape(message)}"):
        load(content)


@pytest.mark.parametrize(
    "content",
    [
        "[mqtt]\nhost = 'a'\npassword = 7654321",
        "[mqtt]\nhost = 'a'\npassword = '7654321",
        "[preview]\ntoken = ['7654321']",
        "[camera]\nsource = ['rtsp://a:7654321@b']",
        "[camera]\nsorce = 'rtsp://a:7654321@b'",
        "[camera]\npassword = '7654321'",
    ],
)
def test_no_error_quotes_a_secret(load, content):
    with pytest.raises(SettingsError) as caught:
        load(content)
    assert "7654321" not in str(caught.value)


def test_no_text_takes_a_backslash_for_a_control_character(load):
    lines = EVERY_KEY.splitlines()
    texts = [at for at, line in enumerate(lines) if re.match(r"\w+ = [\"']", line)]
    assert texts
    for at, escape in product(texts, ["t", "n", "b", "u0000"]):
        key = lines[at].split()[0]
        with pytest.raises(SettingsError, match=f"`{key}` holds a control .*'single quotes'"):
            load("\n".join([*lines[:at], f'{key} = "old\\{escape}ext"', *lines[at + 1 :]]))


def test_a_file_name_may_hold_any_kind_of_space(load):
    name = "Recording at 9.41.00\u202fAM.mov"  # As macOS names them.
    assert load(f"camera.source = '{name}'").camera.address() == Path(name)


@pytest.mark.parametrize(("typed", "meant"), [("~/a", "/home/pi/a"), ("~no-user", "~no-user")])
def test_every_path_and_nothing_else_may_start_from_home(load, monkeypatch, typed, meant):
    monkeypatch.setenv("HOME", "/home/pi")
    keys = r"(?m)^(source|model|directory|\w+_file|password) = .*"
    settings = load(re.sub(keys, rf"\1 = '{typed}'", EVERY_KEY))
    mqtt = settings.mqtt
    paths = {settings.camera.source, settings.detector.model, settings.snapshots.directory}
    assert paths | {mqtt.ca_file, mqtt.cert_file, mqtt.key_file} == {meant}
    assert mqtt.password == settings.camera.password == typed


def test_overrides_replace_single_keys(load):
    camera = load("[camera]\nsource = 0\nrotation = 90", camera={"source": "a.mp4"}).camera
    assert (camera.source, camera.rotation) == ("a.mp4", 90)


def test_a_missing_file_or_a_folder_is_named(tmp_path):
    for path in (tmp_path / "none.toml", tmp_path):
        with pytest.raises(SettingsError, match="cannot read it"):
            load_settings(path)


@pytest.mark.parametrize("text", [UNCOMMENTED, EVERY_KEY], ids=["shipped", "every key"])
def test_a_mangled_file_loads_or_gives_a_one_line_settings_error(load, text):
    chance = random.Random(0)
    values = ["-1", "0", "inf", "1e400", "''", "[]", "[[1]]", "{a = 1}", "true", "1979-05-27"]
    values += ['"\\u0000"', "'~nobody-at-all/x'", "'rtsp://['", "'\u00b2'", "0x" + "f" * 5000]
    lines = [line for line in text.splitlines() if line and line[0] != "#"]
    refused = 0
    for _ in range(600):
        mangled, at = lines.copy(), chance.randrange(len(lines))
        cut = chance.randrange(len(lines[at]))
        mangled[at] = chance.choice(
            [
                *[f"{lines[at].split(' = ')[0]} = {chance.choice(values)}"] * 4,
                lines[at][:cut] + chr(chance.randrange(300)) + lines[at][cut + 1 :],
                chance.choice(lines),
            ]
        )
        try:
            load("\n".join(mangled))
        except SettingsError as error:
            refused += 1
            assert "\n" not in str(error)
    assert 300 < refused < 600
