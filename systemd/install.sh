#!/bin/bash
# Installs this checkout as a service on 64-bit Raspberry Pi OS or Debian, Bookworm or later.
set -euo pipefail

usage="Usage: sudo systemd/install.sh [--uninstall | --purge]

  (nothing)     Install, or upgrade. Existing settings are kept as they are.
  --uninstall   Remove the program. Settings and snapshots stay.
  --purge       Remove the program, its settings, its user and /var/lib/facecue."

environment=/opt/facecue
previous=/opt/facecue.previous
settings=/etc/facecue/facecue.toml
cache=/var/cache/facecue
state=/var/lib/facecue
unit=/etc/systemd/system/facecue.service
launcher=/usr/local/bin/facecue
needed_megabytes=900

say() { printf '\n== %s\n' "$*"; }

fail() {
    printf 'install.sh: %s\n' "$*" >&2
    exit 1
}

# False while an image is being prepared in a chroot.
booted() { [[ -d /run/systemd/system ]]; }

check_system() {
    command -v dpkg > /dev/null || fail "this needs Raspberry Pi OS or Debian."
    # Not uname: a 32-bit Raspberry Pi OS often runs a 64-bit kernel.
    local architecture
    architecture=$(dpkg --print-architecture)
    [[ $architecture == arm64 || $architecture == amd64 ]] ||
        fail "this system is $architecture, and Numba needs a 64-bit one." \
            "Write the 64-bit Raspberry Pi OS to the card. Nothing was changed."
    /usr/bin/python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "this needs Python 3.11, which came with Bookworm. Nothing was changed."
    local free
    free=$(df --output=avail --block-size=1M /opt | tail -n 1)
    ((free >= needed_megabytes)) ||
        fail "this needs $needed_megabytes MB free, and /opt has $((free)). Nothing was changed."
}

lock_as_root() {
    ((EUID == 0)) || fail "run this with sudo."
    exec 9> /run/facecue-install.lock
    flock --nonblock 9 || fail "the installer is already running."
    umask 022
    cd /
}

install_packages() {
    say "Installing the system's packages"
    local packages=(python3-numpy python3-venv)
    apt-get -qq update
    if apt-cache show python3-picamera2 &> /dev/null; then
        packages+=(python3-picamera2)
    else
        echo "apt has no picamera2 here, so only USB cameras, streams and files will work."
    fi
    DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends --no-upgrade "${packages[@]}"
}

create_user_and_settings() {
    getent group facecue > /dev/null || groupadd --system facecue
    getent passwd facecue > /dev/null ||
        useradd --system --gid facecue --groups video --home-dir $state \
            --shell /usr/sbin/nologin facecue
    install -d -o facecue -g facecue -m 750 $state $cache
    # The settings hold passwords.
    [[ -e $settings ]] ||
        install -D -g facecue -m 640 "$checkout/firmware_config/facecue.toml" $settings
}

stop_service() {
    if booted && [[ -e $unit ]]; then systemctl stop facecue; fi
}

# The environment is built afresh, which also mends a damaged one or one for an older Python.
# The last good one waits beside it until the new one has run.
set_old_environment_aside() {
    if booted && systemctl --quiet is-active facecue; then was_running=true; fi
    stop_service
    if [[ -d $environment && ! -d $previous ]]; then mv $environment $previous; fi
    rm -rf $environment
    trap put_old_environment_back EXIT
}

put_old_environment_back() {
    rm -rf $environment
    [[ -d $previous ]] || fail "nothing was installed. Mend the error above, and run this again."
    mv $previous $environment
    if [[ -v was_running ]]; then systemctl start facecue || true; fi
    fail "the upgrade failed for the reason above, so the previous version is back."
}

discard_old_environment() {
    trap - EXIT
    # Renamed first, so that a power cut cannot leave half of it looking like a good one.
    if [[ -d $previous ]]; then mv $previous $environment/discarded; fi
    rm -rf $environment/discarded
}

build_environment() {
    say "Installing facecue in $environment"
    /usr/bin/python3 -m venv --system-site-packages $environment
    # picamera2's modules are built against the system's numpy, and break under any other.
    local numpy pins=$environment/constraints.txt
    numpy=$(/usr/bin/python3 -I -c 'import numpy; print(numpy.__version__)')
    echo "numpy==$numpy" > $pins
    # Later wheels want numpy 2, which pip would learn only by downloading each.
    if [[ $numpy == 1.* ]]; then echo "opencv-python-headless<4.12" >> $pins; fi
    # /tmp may be in memory, of which small boards have too little for these wheels.
    TMPDIR=/var/tmp $environment/bin/pip install --quiet --no-cache-dir \
        --disable-pip-version-check --only-binary :all: --constraint $pins "$checkout"
}

warm_kernels() {
    say "Checking the settings and compiling the kernels, which takes a while"
    (cd $state && runuser -u facecue -- env NUMBA_CACHE_DIR=$cache \
        $environment/bin/facecue watch --check --config $settings)
}

start_service() {
    install -D -m 755 "$checkout/systemd/facecue" $launcher
    install -m 644 "$checkout/systemd/facecue.service" $unit
    systemctl --quiet enable facecue
    sync --file-system $environment
    if booted; then
        systemctl daemon-reload
        systemctl start facecue ||
            fail "facecue is installed but did not start; \`journalctl -u facecue\` says why."
        say "facecue is running, and starts at every boot"
    else
        say "facecue will start at the next boot"
    fi
    echo "Settings:  sudoedit $settings, then sudo systemctl restart facecue"
    echo "Visits:    journalctl -fu facecue"
}

uninstall() {
    stop_service
    if [[ -e $unit ]]; then systemctl --quiet disable facecue; fi
    rm -rf $unit $launcher $environment $previous $cache
    if booted; then systemctl daemon-reload; fi
}

purge() {
    rm -rf "${settings%/*}" $state $unit.d
    if getent passwd facecue > /dev/null; then userdel facecue; fi
    if getent group facecue > /dev/null; then groupdel facecue; fi
}

case "$*" in
"")
    check_system
    checkout=$(dirname "$(dirname "$(realpath "$0")")")
    [[ -e $checkout/pyproject.toml ]] || fail "run this from a checkout of facecue."
    lock_as_root
    install_packages
    create_user_and_settings
    set_old_environment_aside
    build_environment
    warm_kernels
    discard_old_environment
    start_service
    ;;
--uninstall)
    lock_as_root
    uninstall
    echo "facecue is removed. $settings and $state remain; --purge removes them too."
    ;;
--purge)
    lock_as_root
    uninstall
    purge
    echo "facecue is removed, with its settings and snapshots."
    ;;
-h | --help)
    echo "$usage"
    ;;
*)
    echo "$usage" >&2
    exit 2
    ;;
esac
