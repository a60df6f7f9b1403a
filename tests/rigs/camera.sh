#!/bin/bash
# Runs camera_checks.py with real picamera2, on libcamera's virtual camera. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$(tests/rigs/root trixie)
site=$(tests/rigs/site "$root")
python3 -m pip install --quiet --no-deps --upgrade --target "$site/project" .

# shellcheck disable=SC2016  # the inner shell expands these
unshare --mount bash -euc '
    root=$1 site=$2
    shift 2
    mount -t proc proc "$root/proc"
    mount -t sysfs -o ro sys "$root/sys"
    mount -t tmpfs tmp "$root/tmp"
    mount -t tmpfs pictures "$root/usr/share/virtual-camera"
    mount --bind "$site" "$root/opt"
    mount --bind -o ro . "$root/mnt"
    exec chroot "$root" env --chdir=/mnt PATH=/usr/bin:/usr/sbin PYTHONPATH=/opt/project:/opt \
        NUMBA_CACHE_DIR=/opt/kernels PYTHONPYCACHEPREFIX=/opt/bytecode LIBCAMERA_LOG_LEVELS="*:FATAL" \
        python3 -m pytest -p no:cacheprovider --noconftest -s tests/rigs/camera_checks.py "$@"
' rig "$root" "$site" "$@"
