#!/usr/bin/env bash
set -euo pipefail

usage() {
    cat <<'END'
Make a folder that installs forest-edge on a Raspberry Pi with no network.

  deploy/offline.sh FOLDER

Run it on any computer with Python 3 and pip. Copy FOLDER to the Pi, and there run:

  sudo bash FOLDER/deploy/install.sh
END
}

case ${1:-} in
    -h | --help) usage && exit ;;
    '' | -*) usage >&2 && exit 2 ;;
esac
folder=$1
source=$(cd "$(dirname "$0")/.." && pwd)
python=${PYTHON:-python3}

if [[ -e $folder ]]; then
    echo "offline.sh: $folder already exists; name a new folder" >&2
    exit 2
fi
mkdir -p "$folder/wheels"
trap 'rm -rf "$folder"' EXIT

# pip matches these tags exactly, so name each glibc up to Bookworm's 2.36.
platforms=(--platform manylinux2014_aarch64)
for minor in {17..36}; do platforms+=(--platform "manylinux_2_${minor}_aarch64"); done

"$python" -m pip wheel --quiet --no-deps --ignore-requires-python --wheel-dir "$folder/wheels" "$source"
for version in 3.11 3.13; do
    echo "Fetching the aarch64 wheels for Python $version"
    # The list is complete. Left to follow dependencies, pip would choose them for this computer's system.
    "$python" -m pip download --quiet --no-deps --only-binary :all: --python-version "$version" \
        "${platforms[@]}" --dest "$folder/wheels" --requirement "$source/deploy/constraints.txt"
done
cp -R "$source/deploy" "$source/systemd" "$source/LICENSE" "$folder/"
trap - EXIT
echo "Made $folder ($(du -sm "$folder" | cut -f 1) MB)."
