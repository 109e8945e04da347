#!/usr/bin/env bash
# image.sh FOLDER: a minimal Debian 13 disk for QEMU, with cloud-init set up as Raspberry Pi OS has it.
# It holds nothing of forest-edge, and no libportaudio2 or WireGuard: first boot must bring those.
set -euo pipefail

folder=$(realpath -m "$1")
packages=(
    linux-image-amd64 initramfs-tools zstd systemd-sysv udev dbus kmod procps iproute2 e2fsprogs sudo rsync
    cloud-init python3-venv openssh-server alsa-utils qemu-guest-agent ca-certificates
    mosquitto openssl ansible-core curl # for the guest that is the broker and the station
)

configure() {
    mkdir -p "$1/boot/firmware" "$1/etc/cloud/cloud.cfg.d"
    printf '/dev/vda / ext4 defaults 0 1\n/dev/vdb /boot/firmware vfat defaults 0 0\n' >"$1/etc/fstab"
    cat >"$1/etc/cloud/cloud.cfg.d/99_boot-partition.cfg" <<'END'
datasource_list: [NoCloud, None]
datasource: {NoCloud: {seedfrom: "file:///boot/firmware/"}}
network: {config: disabled}
END
    printf '127.0.0.1 localhost\n10.0.0.1 broker.example.org\n' >"$1/etc/hosts"
    : >"$1/etc/resolv.conf"
    # A sound card whose input is whatever is played to it.
    echo snd-aloop >"$1/etc/modules-load.d/microphone.conf"
    for host in 1 2; do
        printf '[Match]\nMACAddress=52:54:00:00:00:0%d\n[Network]\nAddress=10.0.0.%d/24\n' "$host" "$host" \
            >"$1/etc/systemd/network/guest$host.network"
    done
    chroot "$1" systemctl enable systemd-networkd
    chroot "$1" systemctl disable mosquitto ssh
    chroot "$1" systemctl mask systemd-networkd-wait-online
}

pack() {
    cp "$1"/boot/vmlinuz-* "$folder/kernel"
    cp "$1"/boot/initrd.img-* "$folder/initrd"
}

mkdir -p "$folder"
# shellcheck disable=SC2016 # The hooks expand $1 themselves.
mmdebstrap --variant=minbase --include="${packages[*]}" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --essential-hook='mkdir -p "$1/etc/initramfs-tools/conf.d"' \
    --essential-hook='printf "MODULES=list\nCOMPRESSLEVEL=1\n" >"$1/etc/initramfs-tools/conf.d/small"' \
    --essential-hook='printf "virtio_pci\nvirtio_blk\next4\ncrc32c\n" >"$1/etc/initramfs-tools/modules"' \
    --dpkgopt=force-confold trixie "$folder/root" http://deb.debian.org/debian
configure "$folder/root"
pack "$folder/root"
mkfs.ext4 -q -F -d "$folder/root" "$folder/disk.part" 6G
rm -rf --one-file-system "$folder/root"
mv "$folder/disk.part" "$folder/disk"
