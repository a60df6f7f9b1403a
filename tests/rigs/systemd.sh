#!/bin/bash
# Usage: tests/rigs/systemd.sh [trixie] [bookworm]        (as root, on Debian)
#
# Boots a copy of each Debian root, in which systemd/guest.sh installs this checkout and tries it.
# The guest shares this machine's network, since the installer downloads packages.
set -euo pipefail
cd "$(dirname "$0")/../.."
(($#)) || set -- trixie bookworm

command -v systemd-nspawn > /dev/null ||
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends systemd-container

work=$(mktemp -d --tmpdir facecue-boot.XXXXXX)
group=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/${work##*/}
mkdir "$group"

clean_up() {
    echo 1 > "$group/cgroup.kill" # The guest is still running if we were interrupted.
    while grep -q "populated 1" "$group/cgroup.events"; do sleep 0.2; done
    find "$group" -type d -delete
    rm -rf --one-file-system "$work"
}
trap clean_up EXIT

free_port() {
    python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

# The guest's systemd wants a whole cgroup2 tree, so it is shown one branch as if it were that.
boot() (
    mkdir "$group/$suite"
    echo $BASHPID > "$group/$suite/cgroup.procs"
    exec unshare --cgroup --mount --pid --fork --mount-proc bash -ec '
        mount -t tmpfs tmpfs /run
        mount -t cgroup2 cgroup2 /sys/fs/cgroup
        exec "$@"' boot \
        timeout 30m systemd-nspawn --quiet --boot --directory "$guest" \
        --keep-unit --register=no --link-journal=no --resolv-conf=off --console=pipe \
        -- systemd.unit=rig.service < /dev/null > "$work/console" 2>&1
)

for suite; do
    guest=$work/$suite
    cp -a "$(tests/rigs/root "$suite")" "$guest"
    mkdir "$guest/root/facecue"
    git ls-files -z --cached --others --exclude-standard |
        tar --create --null --ignore-failed-read --files-from - | tar --extract -C "$guest/root/facecue"
    cat > "$guest/etc/systemd/system/rig.service" << END
[Unit]
Wants=multi-user.target
After=multi-user.target
SuccessAction=poweroff
FailureAction=poweroff

[Service]
ExecStart=/root/facecue/tests/rigs/systemd/guest.sh
Environment=BROKER_PORT=$(free_port) PREVIEW_PORT=$(free_port) PIP_CERT=/etc/ssl/certs/ca-certificates.crt
StandardOutput=file:/root/report
END
    echo "--- $suite"
    boot || cat "$work/console"
    cat "$guest/root/report"
    [[ $(tail -n 1 "$guest/root/report") == "Every check passed." ]]
    rm -rf --one-file-system "$guest"
done
