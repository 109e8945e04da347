#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat <<'END'
Make a folder that installs forest-edge on a Raspberry Pi with no network.

  deploy/offline.sh FOLDER [arm64|amd64] [bookworm|trixie]

Run it on any computer with Python 3 and pip. Copy FOLDER to the Pi, and there run:

  sudo bash FOLDER/deploy/install.sh

It is for arm64, and for both Debian releases unless you name one. Where apt is at hand, the folder also gets
the Debian packages that Raspberry Pi OS lacks, which a first boot with no login needs.
END
}

fail() {
    echo "offline.sh: $*" >&2
    exit 2
}

case ${1:-} in
    -h | --help) usage && exit ;;
    '' | -*) usage >&2 && exit 2 ;;
esac
folder=$1 architecture=${2:-arm64}
read -ra suites <<<"${3:-bookworm trixie}"
source=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}
case $architecture in
    arm64) machine=aarch64 ;;
    amd64) machine=x86_64 ;;
    *) usage >&2 && exit 2 ;;
esac
[[ ${3:-trixie} =~ ^(bookworm|trixie)$ ]] || { usage >&2 && exit 2; }

# PortAudio, the libraries of its that a Lite image may lack, and WireGuard.
readonly PACKAGES=(libportaudio2 libjack-jackd2-0 libopus0 libsamplerate0 wireguard-tools)
readonly KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

fetch_wheels() {
    # pip matches these tags exactly, so name each glibc up to Bookworm's 2.36.
    local minor platforms=(--platform "manylinux2014_$machine")
    for minor in {17..36}; do platforms+=(--platform "manylinux_2_${minor}_$machine"); done
    echo "Fetching the $machine wheels for Python $1"
    # The list is complete. Left to follow dependencies, pip would choose them for this computer's system.
    "$python" -m pip download --quiet --no-deps --only-binary :all: --python-version "$1" \
        "${platforms[@]}" --dest "$folder/wheels" --requirement "$source/deploy/constraints.txt"
}

# With lists of its own, apt needs no root and leaves this computer's alone.
fetch_debs() (
    echo "Fetching the $architecture packages of $1"
    mkdir -p "$folder/debs/$1"
    cd "$folder/debs/$1"
    mkdir -p apt/lists/partial
    echo "deb [signed-by=$KEYRING] http://deb.debian.org/debian $1 main" >apt/sources.list
    local options=(-qq -o "Dir::State::Lists=$PWD/apt/lists" -o "Dir::Cache=$PWD/apt" -o Dir::State::Status=/dev/null
        -o "Dir::Etc::SourceList=$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null
        -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
    apt-get "${options[@]}" --error-on=any update
    apt-get "${options[@]}" download "${PACKAGES[@]}"
    rm -r apt
)

[[ ! -e $folder ]] || fail "$folder already exists; name a new folder"
mkdir -p "$folder/wheels"
trap 'rm -rf "$folder"' EXIT

"$python" -m pip wheel --quiet --no-deps --ignore-requires-python --wheel-dir "$folder/wheels" "$source"
for suite in "${suites[@]}"; do
    if [[ $suite == bookworm ]]; then fetch_wheels 3.11; else fetch_wheels 3.13; fi
    if [[ -f $KEYRING ]] && command -v apt-get >/dev/null; then
        fetch_debs "$suite"
    else
        echo "No packages of $suite: that needs apt and debian-archive-keyring. Install libportaudio2 on each Pi." >&2
    fi
done
# The boot partition has no links.
cp -RL "$source/deploy" "$source/systemd" "$source/LICENSE" "$folder/"
trap - EXIT
echo "Made $folder ($(du -sm "$folder" | cut -f 1) MB)."
