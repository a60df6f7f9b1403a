"""What can be checked without booting. tests/rigs/systemd.sh runs both for real."""

import subprocess
import sys

import pytest

from tests.outputs.kit import REPOSITORY
from tests.outputs.mosquitto import program

UNIT = REPOSITORY / "systemd/facecue.service"


def run(*arguments, **options):
    return subprocess.run(arguments, capture_output=True, text=True, **options)


def install(tools, *arguments):
    """Run the installer with only the programs in `tools`, so that it can change nothing."""
    installer = REPOSITORY / "systemd/install.sh"
    return run(program("bash"), installer, *arguments, env={"PATH": str(tools)})


def test_systemd_knows_every_key(tmp_path):
    copy = tmp_path / UNIT.name
    copy.write_text(UNIT.read_text().replace("/opt/facecue/bin/facecue", sys.executable))
    result = run(program("systemd-analyze"), "verify", "--recursive-errors=no", copy)
    assert result.returncode == 0, result.stderr


def test_exposure_is_at_most_3():
    result = run(program("systemd-analyze"), "security", "--offline=true", "--threshold=30", UNIT)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("architecture", ["armhf", "i386"])
def test_a_32_bit_system_is_refused_before_anything_else_runs(tmp_path, architecture):
    dpkg = tmp_path / "dpkg"
    dpkg.write_text(f"#!/bin/sh\necho {architecture}\n")
    dpkg.chmod(0o755)
    result = install(tmp_path)
    assert result.returncode == 1
    (line,) = result.stderr.splitlines()
    assert architecture in line
    assert "64-bit" in line


def test_a_misspelt_option_does_nothing(tmp_path):
    result = install(tmp_path, "--uninstal")
    assert result.returncode == 2
    assert result.stderr.startswith("Usage")
