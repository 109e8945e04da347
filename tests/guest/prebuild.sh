#!/usr/bin/env bash
# prebuild.sh DISK FILES runs install.sh in a chroot of DISK, and then removes all but the built releases, their
# users and their compiled kernels. Under emulation, pip and numba would take an hour for the same.
# Run it in namespaces of its own: unshare --mount --pid --net --fork
set -euo pipefail

if [[ $1 != inside ]]; then
    root=$(mktemp -d)
    mount -o loop "$1" "$root"
    trap 'umount -R "$root" && rmdir "$root"' EXIT
    mount -t proc proc "$root/proc"
    mount -t tmpfs tmpfs "$root/dev/shm"
    mount -t tmpfs tmpfs "$root/run"
    cp -R "$2" "$root/run/files"
    cp "$0" "$root/run/prebuild.sh"
    chroot "$root" /usr/bin/env -i PATH=/usr/sbin:/usr/bin bash /run/prebuild.sh inside
    exit
fi

# Kernels for any x86-64, since the guest's processor is not this one.
export NUMBA_CPU_NAME=generic
mkdir -p /run/bin /etc/systemd/system.conf.d /opt/prebuilt
printf '[Manager]\nDefaultEnvironment=NUMBA_CPU_NAME=generic\n' >/etc/systemd/system.conf.d/kernels.conf
ln -s /usr/bin/true /run/bin/systemctl
ln -s /usr/bin/true /run/bin/sleep
PATH=/run/bin:$PATH
cd /run/files

bash forest-edge/deploy/install.sh --station --settings fleet/station
wheel=$(echo forest-edge/wheels/forest_edge-*.whl)
cp "$wheel" first.whl
for name in broken newer first; do
    cp "$name.whl" "$wheel"
    bash forest-edge/deploy/install.sh
    # The installer removes releases that are not in use, so the later ones wait elsewhere.
    if [[ $name != first ]]; then
        mkdir "/opt/prebuilt/$name"
        mv /opt/forest-edge/releases/* "/opt/prebuilt/$name/"
    fi
    rm /opt/forest-edge/current
done
rm -r /opt/forest-edge-station/current /etc/forest-edge* /etc/systemd/system/forest-edge* /usr/local/bin/forest-edge*
dpkg --purge libportaudio2 libjack-jackd2-0 wireguard-tools
