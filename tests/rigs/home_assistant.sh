#!/bin/bash
# Runs real Home Assistant, from PyPI, against the MQTT output and the doorbell example.
# It needs a newer Python than facecue does: name one in HASS_PYTHON, or have micromamba fetch it.
set -euo pipefail
cd "$(dirname "$0")/../.."

home=${FACECUE_RIGS:-${TMPDIR:-/tmp}/facecue-rigs}/home-assistant
if [[ ! -e $home/built ]]; then
    if [[ ! -v HASS_PYTHON ]]; then
        micromamba create --quiet --yes --prefix "$home/python" --channel conda-forge python=3.14
        HASS_PYTHON=$home/python/bin/python
    fi
    "$HASS_PYTHON" -m venv "$home/venv"
    "$home/venv/bin/pip" install --quiet homeassistant
    "$home/venv/bin/python" - << 'END' | xargs "$home/venv/bin/pip" install --quiet
import json
from importlib.resources import files

for name in ("hassio", "mqtt", "network"):
    manifest = files("homeassistant") / "components" / name / "manifest.json"
    print(*json.loads(manifest.read_text())["requirements"])
END
    touch "$home/built"
fi
"$home/venv/bin/hass" --version
HASS_ENVIRONMENT=$home/venv "${PYTHON:-python3}" -m pytest -q tests/rigs/home_assistant/test_*.py
