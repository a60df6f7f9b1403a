"""The manual's examples run, and its links lead somewhere."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from facecue.cli.main import main
from facecue.service.settings import load_settings
from facecue_train.cli import main as train
from tests.capture.clips import photo, write_clip
from tests.outputs.mosquitto import Mosquitto, program

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("[ef]*/**/README.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    return tmp_path


@pytest.mark.parametrize("page", ["README.md", "docs/detecting.md", "docs/opencv.md"])
def test_python_examples_find_the_face(checkout, page, capsys):
    exec("\n".join(blocks(page, "python")), {})
    assert re.match(r"1\d\d \d\d \d+ \d+", capsys.readouterr().out)


def test_the_commands_for_pictures(checkout):
    subprocess.run(["sh", "-ec", "\n".join(blocks("docs/detecting.md", "sh"))], check=True)
    assert len(list(checkout.glob("build/*/*.jpg"))) == 6


@pytest.fixture
def visit(checkout):
    return write_clip(checkout / "visit.avi", [photo("astronaut")] * 10)


def test_the_events_example(visit, capsys):
    (example,), (shown,) = blocks("docs/events.md", "python"), blocks("docs/events.md", "json")
    exec(example.replace('"picamera"', repr(str(visit))), names := {})
    kinds = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert (kinds[0], kinds[-1], names["picture"].ndim) == ("start", "end", 3)
    assert names["event"].as_dict().keys() == json.loads(shown).keys()


@pytest.mark.parametrize("page", ["docs/settings.md", "docs/outputs.md"])
def test_the_settings_examples_load(checkout, page):
    for example in blocks(page, "toml"):
        Path("facecue.toml").write_text(example.replace("YOUR TOKEN", "0123456789abcdef" * 2))
        assert load_settings(Path("facecue.toml")) != load_settings()


def test_the_misspelt_key_gets_the_message_shown(checkout):
    command, message = blocks("docs/settings.md", "console")[0].removeprefix("$ ").splitlines()
    Path("facecue.toml").write_text("[visits]\nhold_secnds = 10\n")
    assert subprocess.getstatusoutput(command) == (2, message)


def test_the_doorbell_without_a_camera(checkout, visit):
    program("mosquitto_sub")
    broker = Mosquitto(checkout).start()
    settings = "examples/doorbell/facecue.toml"
    Path("facecue.toml").write_text(f"{Path(settings).read_text()}port = {broker.port}\n")
    # The broker is the test's own, on another port; and a script must wait where a person would.
    _, *listeners, service = blocks("examples/doorbell/README.md", "sh")[0].splitlines()
    service = service.replace(settings, "facecue.toml").replace("visit.mp4", visit.name)
    script = "\n".join([*listeners, "sleep 1", service, "wait %2", "kill %1"])
    script = script.replace("mosquitto_sub", f"mosquitto_sub -W 60 -p {broker.port}")
    try:
        heard = subprocess.check_output(["bash", "-c", script], text=True)
    finally:
        broker.stop()
    assert "occupancy ON" in heard
    assert Path("caller.jpg").read_bytes()[:2] == b"\xff\xd8"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_option_that_is_named_exists(page):
    named = r"(?:^|`|\$ |-u facecue )facecue(-train)? ([a-z]+)( [^`#\n]*)?(?:`|$|#)"
    text = "\n".join([*blocks(page, "sh"), *re.findall(r"`[^`\n]+`", page.read_text())])
    for is_training, command, rest in re.findall(named, text, re.M):
        result = CliRunner().invoke(train if is_training else main, [command, "--help"])
        assert result.exit_code == 0, command
        assert set(re.findall(r"--[a-z-]+", rest)) <= set(re.findall(r"--[a-z-]+", result.output))


def test_the_blur_example(checkout):
    command = [sys.executable, "examples/blur.py", "examples/photos", "blurred"]
    assert "hopper.jpg.jpg: 1 blurred" in subprocess.check_output(command, text=True)
    assert len(list(checkout.glob("blurred/*"))) == 4


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
