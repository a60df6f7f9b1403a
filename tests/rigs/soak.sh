#!/bin/bash
# 200,000 frames through the whole service, with faults. Needs mosquitto, and facecue installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
exec "${PYTHON:-python3}" -m pytest -q -s tests/rigs/soak_checks.py "$@"
