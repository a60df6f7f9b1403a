"""The manual's examples run, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("firmware_config/*.md")]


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
