#!/bin/bash
# Runs usb_checks.py against the kernel's own test webcam (vivid), in an emulated machine.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$(tests/rigs/root trixie)
site=$(tests/rigs/site "$root")
machine=$root.usb
if [[ ! -e $machine/initrd ]]; then
    DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends \
        qemu-system-x86 kmod cpio > /dev/null
    rm -rf "$machine"
    mkdir -p "$machine/ram"
    (
        cd "$machine"
        kernel=$(apt-cache depends linux-image-amd64 | sed -n 's/.*Depends: //p')
        apt-get -qq download "$kernel" busybox-static
        for package in *.deb; do dpkg -x "$package" .; done
        [[ -d lib ]] || ln -s usr/lib lib
        version=${kernel#linux-image-}
        depmod --basedir . "$version"
        modprobe --dirname . --set-version "$version" --show-depends --all \
            virtio_pci 9pnet_virtio 9p vivid | awk '$1 == "insmod" && !seen[$2]++ {print $2}' |
            nl -n rz | while read -r order module; do cp "$module" "ram/$order-${module##*/}"; done
        cp "$(find bin usr/bin -name busybox 2> /dev/null)" ram/
        cp "boot/vmlinuz-$version" kernel
        cat > ram/init <<'END'
#!/busybox sh
for module in /0*; do /busybox insmod "$module"; done
share() { /busybox mount -t 9p -o trans=virtio,cache=loose,msize=512000,ro "$1" "$2"; }
/busybox mkdir /new
share root /new && share site /new/opt && share project /new/mnt
for pair in devtmpfs:dev proc:proc sysfs:sys tmpfs:tmp; do
    /busybox mount -t "${pair%:*}" none "/new/${pair#*:}"
done
/busybox chroot /new /usr/bin/env --chdir=/mnt PYTHONPATH=/mnt/edge:/opt \
    PYTHONPYCACHEPREFIX=/opt/bytecode /usr/bin/python3 -B -m pytest -q --color=no --tb=short \
    -p no:cacheprovider --noconftest tests/rigs/usb_checks.py && echo "The USB rig passed."
/busybox reboot -f
END
        chmod +x ram/init
        (cd ram && find . | cpio --quiet -o -H newc) > initrd
        rm -rf ./*.deb boot lib usr bin
    )
fi

share() { echo "local,path=$2,mount_tag=$1,security_model=none,readonly=on,multidevs=remap"; }
timeout 900 qemu-system-x86_64 -accel tcg -cpu Nehalem -m 1024 -nic none -no-reboot \
    -display none -serial stdio \
    -kernel "$machine/kernel" -initrd "$machine/initrd" -append "console=ttyS0 quiet panic=-1" \
    -virtfs "$(share root "$root")" -virtfs "$(share site "$site")" \
    -virtfs "$(share project "$PWD")" < /dev/null | tee "$machine/log"
grep -q "The USB rig passed." "$machine/log"
