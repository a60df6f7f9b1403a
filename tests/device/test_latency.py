"""Latency on the device itself. Run it alone, on an idle board: `pytest tests/device`.

Each model's report is left in build/, ready to send in.
"""

import json
import subprocess
import sys
from pathlib import Path

import pytest

BUDGET_MS = 1.5
REPORTS = Path(__file__).parents[2] / "build"


@pytest.fixture(scope="module", params=["default", "classic"])
def report(request):
    command = [sys.executable, "-m", "facecue", "bench", "--json", "--model", request.param]
    output = subprocess.run(command, stdout=subprocess.PIPE).stdout
    REPORTS.mkdir(exist_ok=True)
    (REPORTS / f"bench-{request.param}.json").write_bytes(output)
    return json.loads(output)


@pytest.mark.parametrize(
    "path", ["first_member_accepts", "all_members_reject", "through_the_mixture"]
)
def test_a_pattern_is_within_its_budget(report, path):
    assert report["patterns"][path]["p99_ms"] <= BUDGET_MS, report["board"]


def test_the_timed_frame_has_its_face_found(report):
    assert report["faces_in_frame"] >= 1
