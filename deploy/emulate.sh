#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat <<'END'
Run `forest-edge demo` from the aarch64 wheels, on an emulated Cortex-A53 (Pi Zero 2 W, Pi 3).

  deploy/emulate.sh OFFLINE_FOLDER WORK_FOLDER [bookworm|trixie]

OFFLINE_FOLDER is made by offline.sh. Debian's arm64 Python is unpacked into WORK_FOLDER, and kept there
for the next run. It needs: sudo apt install mmdebstrap qemu-user-static
END
}

case ${1:-} in -h | --help) usage && exit ;; esac
[[ $# -ge 2 && -d $1/wheels ]] || { usage >&2 && exit 2; }
offline=$(realpath "$1") suite=${3:-bookworm}
work=$(realpath -m "$2")/$suite
root=$work/root site=$work/site

mkdir -p "$work"
if [[ ! -d $root ]]; then
    rm -rf "$root.part"
    mkdir "$root.part"
    mmdebstrap --variant=extract --architectures=arm64 --include=python3,python3-pip-whl,libstdc++6 "$suite" |
        tar -x -C "$root.part" --exclude=./dev
    # Programs look for their loader in /lib, which Trixie's packages expect to be a link.
    [[ -e $root.part/lib ]] || ln -s usr/lib "$root.part/lib"
    mv "$root.part" "$root"
fi

# qemu would show this machine's own /proc/cpuinfo, on which LiteRT crashes. It prefers the root's files.
cpus=$root/sys/devices/system/cpu
mkdir -p "$root/proc" "$cpus"
echo 0-3 | tee "$cpus/possible" >"$cpus/present"
printf 'processor\t: %d
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4\n\n' 0 1 2 3 >"$root/proc/cpuinfo"

arm_python() {
    PYTHONHOME=$root/usr PYTHONPATH=$site qemu-aarch64-static -cpu cortex-a53 -L "$root" \
        "$root/usr/bin/python3" -P -s "$@"
}

# The Pi's own pip chooses the wheels, so this also shows that the folder is complete.
rm -rf "$site"
pip=("$root"/usr/share/python-wheels/pip-*.whl)
PIP_CONFIG_FILE=/dev/null arm_python "${pip[0]}/pip" install --quiet --no-compile --target "$site" \
    --root-user-action ignore --no-index --find-links "$offline/wheels" --constraint "$offline/deploy/constraints.txt" forest-edge

arm_python -c 'import platform; print(platform.machine(), platform.python_version(), *platform.libc_ver())'
arm_python -m edge demo --format jsonl | tee "$work/alerts.jsonl"
for kind in species gunshot chainsaw; do
    grep -q "\"kind\": *\"$kind\"" "$work/alerts.jsonl" || { echo "No $kind alert came." >&2 && exit 1; }
done
echo "All three kinds of alert came."
