#!/bin/bash
# The life of an installation, from a fresh system to its removal. Runs inside the booted guest.
# shellcheck disable=SC2317  # Functions are called through `check` and `soon`.
set -uo pipefail
cd /root/facecue || exit

settings=/etc/facecue/facecue.toml
snapshots=/var/lib/facecue/snapshots
hook_log=/var/lib/facecue/hook.log

check() {
    if "${@:2}" &> /tmp/output; then
        echo "ok    $1"
    else
        echo "FAIL  $1"
        tail -n 30 /tmp/output
        journalctl --no-pager --lines 40 --unit facecue
        exit 1
    fi
}

soon() {
    local deadline=$((SECONDS + 120))
    until "$@"; do
        ((SECONDS < deadline)) || return
        sleep 0.5
    done
}

not() { ! "$@"; }
property() { systemctl show --value --property "$1" facecue; }
has() { [[ $(property "$1") == "$2" ]]; }
journal_has() { journalctl --unit facecue --grep "$1" --quiet; }
numpy_of() { "$1" -c 'import numpy; print(numpy.__version__, numpy.__file__)'; }
kernels() { find /var/cache/facecue -type f -printf '%p %T@\n' | sort; }
health() { python3 -c "import urllib.request as r; r.urlopen('http://127.0.0.1:$PREVIEW_PORT/health')"; }
subscribe() { mosquitto_sub -h 127.0.0.1 -p "$BROKER_PORT" "$@"; }
retained() { [[ $(subscribe -t "facecue/+/$1" --retained-only -C 1 -W 1) == "$2" ]]; }
watching() { retained availability online && retained occupancy ON; }
restart() { systemctl restart facecue; }

echo "$(systemctl --version | head -n 1), $(python3 --version), numpy $(numpy_of python3)"
numpy_before=$(numpy_of python3)

check "the installer succeeds" systemd/install.sh
echo "      in $SECONDS s, taking $(du -sm /opt/facecue | cut -f 1) MB"
warmed=$(kernels)
check "the service runs with the settings as shipped" has SubState running
check "it is enabled" systemctl is-enabled facecue
check "the system's numpy is unchanged" test "$(numpy_of python3)" = "$numpy_before"
check "facecue uses that numpy" test "$(numpy_of /opt/facecue/bin/python)" = "$numpy_before"
check "other users cannot read the settings" not runuser -u nobody -- cat $settings
check "other users can run facecue" runuser -u nobody -- facecue --version
check "exposure is at most 3.0" systemd-analyze security --threshold=30 facecue
echo "     $(tail -n 1 /tmp/output)"

if python3 -c 'import libcamera' 2> /dev/null; then
    source=picamera
else
    check "without a camera it stays up, and says why" soon journal_has "cannot import picamera2"
    source=/var/lib/facecue/visit.avi
    /opt/facecue/bin/python -c "
import cv2
photo = cv2.imread('examples/photos/astronaut.jpg')
video = cv2.VideoWriter('$source', cv2.VideoWriter_fourcc(*'MJPG'), 10, photo.shape[1::-1])
for _ in range(30): video.write(photo)
video.release()"
fi

chmod 777 /srv
systemd-run --quiet --unit broker mosquitto -p "$BROKER_PORT"
cat > $settings << END
name = 'Front Door/é \$(id)'
[camera]
source = "$source"
fps = 10
[mqtt]
host = "127.0.0.1"
port = $BROKER_PORT
snapshot = true
[snapshots]
directory = "$snapshots"
[command]
on_start = ["sh", "-c", 'echo "\$FACECUE_EVENT \$FACECUE_CAMERA" >> $hook_log']
on_end = ["sh", "-c", 'touch /srv/written; echo end >> $hook_log']
[preview]
port = $PREVIEW_PORT
END
check "it starts with every output on" restart
# shellcheck disable=SC2016
check "the command runs" soon grep -Fx 'start Front Door/é $(id)' $hook_log
check "a snapshot is saved" soon compgen -G "$snapshots/*.jpg"
check "the installer had compiled every kernel" test "$(kernels)" = "${warmed:-none}"

if [[ $source == picamera ]]; then
    check "the broker shows a visit" soon watching
    check "the preview is healthy" health
    echo "      $(grep VmRSS "/proc/$(property MainPID)/status" | xargs)"

    systemctl kill --kill-whom=main --signal=USR1 facecue
    check "SIGUSR1 pauses" soon retained paused ON
    restart
    check "the pause outlives a restart" soon retained availability online
    check "... and nobody is reported" retained occupancy OFF
    mosquitto_pub -h 127.0.0.1 -p "$BROKER_PORT" -m OFF \
        -t "$(subscribe -t 'facecue/+/paused' -C 1 -F %t)/set"
    check "the switch resumes" soon watching

    systemctl restart broker
    check "entities return to a broker that forgot them" soon watching

    systemctl kill --kill-whom=main --signal=KILL facecue
    check "a killed service is shown offline" soon retained availability offline
    check "... and comes back" soon watching
else
    check "a replayed file ends the service cleanly" soon has SubState dead
    check "the broker heard the end" retained occupancy OFF
    sed -i "s|$source|picamera|" $settings
    restart
fi

sleep 35
check "the watchdog leaves a working service alone" not journal_has "Watchdog timeout"
frozen=$(property MainPID)
kill -STOP "$frozen"
check "the watchdog kills a frozen service" soon not test -e "/proc/$frozen"
check "... and says so" journal_has "Watchdog timeout"
check "... and it comes back" soon has SubState running
[[ $source != picamera ]] || check "... and sees the face again" soon watching

: > $hook_log
check "it stops cleanly" systemctl stop facecue
check "... with status 0" has Result success
check "... leaving offline retained" retained availability offline
check "it could not write outside its own folders" not test -e /srv/written
if [[ $source == picamera ]]; then
    check "the open visit's on_end ran" grep -x end $hook_log
    check "the doctor passes" env -C / runuser -u facecue -- facecue doctor

    find /var/cache/facecue -type f -exec truncate --size 0 {} +
    mount -t tmpfs -o "size=64k,uid=$(id -u facecue)" tmpfs $snapshots
    head -c 64k /dev/zero > $snapshots/filler
    check "it starts with an emptied cache and a full disk" restart
    check "... reports the visit" soon watching
    check "... logs the full disk" soon journal_has "No space left on device"
    check "... and leaves no partial file" test "$(ls -A $snapshots)" = filler
    systemctl stop facecue
    umount $snapshots
fi

cp $settings /tmp/settings
echo "tokne = 1" >> $settings
check "a misspelt key stops it" not restart
check "... for good" soon has ActiveState failed
check "... with the key named" journal_has tokne
cp /tmp/settings $settings
restart

check "an upgrade that cannot download fails" not env PIP_NO_INDEX=1 systemd/install.sh
check "... and the previous version runs again" has SubState running
sed -i 's/^version = .*/version = "99"/' pyproject.toml
check "an upgrade succeeds" systemd/install.sh
check "... to the new version" grep -w 99 <(facecue --version)
check "... which runs" has SubState running
check "... with the settings untouched" cmp $settings /tmp/settings

check "it uninstalls" systemd/install.sh --uninstall
check "... leaving no process" not pgrep -u facecue
check "... and no program" not compgen -G '/opt/facecue*'
check "... but the settings" cmp $settings /tmp/settings
check "... and the snapshots" compgen -G "$snapshots/*.jpg"
check "it purges" systemd/install.sh --purge
check "... leaving no file" test -z "$(find /etc /opt /usr/local /var/{cache,lib} -name 'facecue*')"
check "... and no user" not id facecue

echo "Every check passed."
