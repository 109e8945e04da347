#!/usr/bin/env bash
set -euo pipefail
shopt -s nullglob
export LC_ALL=C.UTF-8
umask 022

usage() {
    cat <<'END'
Install or upgrade forest-edge as a systemd service, on 64-bit Raspberry Pi OS or Debian.

  sudo deploy/install.sh [--station] [--settings FOLDER] [--rollback]

  --station          The station, in place of a node.
  --settings FOLDER  Copy in the settings that `provision` wrote. An edited YAML file is never replaced.
  --rollback         Go back to the release that ran before this one.

It is safe to run again. Settings and data are kept, and a release that does not run is rolled back.
In a folder made by offline.sh, it downloads nothing.
END
}

fail() {
    echo "install.sh: $*" >&2
    exit 1
}

service=forest-edge role=node extra='' packages=(python3-venv libportaudio2) settings='' rollback=''
while (($#)); do
    case $1 in
        --station) service=forest-edge-station role=station extra='[station]' packages=(python3-venv) ;;
        --settings) settings=${2:?needs a folder} && shift ;;
        --rollback) rollback=yes ;;
        -h | --help) usage && exit ;;
        *) usage >&2 && exit 2 ;;
    esac
    shift
done

source=$(dirname "$(dirname "$(readlink -f "$0")")")
python=${PYTHON:-/usr/bin/python3}
root=${FOREST_EDGE_ROOT:-}
opt=$root/opt/$service etc=$root/etc/$service
readonly NEEDED_MB=900 PROBATION_S=20

check_machine() {
    [[ $(id -u) == 0 ]] || fail "run this with sudo"
    # uname would not do: 32-bit Raspberry Pi OS runs on a 64-bit kernel.
    "$python" -c 'import sys; sys.exit(sys.maxsize < 2**32 or sys.version_info < (3, 11))' ||
        fail "this needs a 64-bit system with Python 3.11 or newer, such as Raspberry Pi OS Lite (64-bit)"
    [[ $(stat -f -c %T "$root/") != overlayfs || -n $root ]] ||
        fail "the root is an overlay, so a reboot would undo this; switch it off in raspi-config first"
    [[ -z $settings || -f $settings/$role.yaml ]] ||
        fail "$settings holds no $role.yaml; give the $role's folder from \`forest-edge provision\`"
    [[ $role == node || -n $settings || -f $etc/station.yaml ]] ||
        fail "a station needs a broker; give --settings FOLDER, with a station.yaml in it"
}

installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>&1) == installed ]]
}

# An offline folder brings the few Debian packages that stock Raspberry Pi OS lacks.
install_brought_packages() {
    local deb suite missing=()
    suite=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    for deb in "$source/debs/$suite"/*.deb; do
        installed "$(dpkg-deb -f "$deb" Package)" || missing+=("$deb")
    done
    ((${#missing[@]})) || return 0
    dpkg --configure -a # after a power cut
    dpkg -i "${missing[@]}"
}

install_packages() {
    local package missing=()
    [[ $role != node ]] || install_brought_packages
    for package in "${packages[@]}"; do
        installed "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    [[ ! -d $source/wheels ]] || fail "first, while online, run: sudo apt install ${missing[*]}"
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

make_user() {
    local groups=() data=("$root/var/lib/$service" "$root/var/cache/$service")
    [[ $role != node ]] || groups=(--groups audio)
    id "$service" &>/dev/null || useradd --system --user-group "${groups[@]}" \
        --home-dir "/var/lib/$service" --shell /usr/sbin/nologin "$service"
    install -d -m 700 "${data[@]}"
    chown "$service:" "${data[@]}"
    install -d -m 750 "$etc"
    chown "root:$service" "$etc"
}

# A release is named after all that goes into it, so an unchanged one is not built again.
fingerprint() (
    cd "$source"
    local inputs=(deploy/constraints.txt deploy/launch.sh systemd)
    if [[ -d wheels ]]; then inputs+=(wheels/forest_edge-*.whl); else inputs+=(edge pyproject.toml); fi
    {
        "$python" -c 'import sys; print(sys.version_info[:2])'
        find "${inputs[@]}" -name __pycache__ -prune -o -type f -print0 | sort -z | xargs -0 sha256sum
    } | sha256sum | cut -c 1-12
)

# The old release goes on listening meanwhile.
build() {
    local release=$opt/$new what=("$source$extra")
    [[ ! -d $source/wheels ]] || what=(--no-index --find-links "$source/wheels" "forest-edge$extra")
    rm -rf "$release"
    (($(df -m --output=avail "$opt" | tail -n 1) >= NEEDED_MB)) || fail "$opt needs $NEEDED_MB MB free"
    echo "Installing into $release"
    "$python" -m venv "$release"
    # /tmp may be in memory, of which a small board has too little.
    TMPDIR=/var/tmp nice "$release/bin/python" -m pip install --quiet --disable-pip-version-check \
        --no-cache-dir --only-binary :all: --constraint "$source/deploy/constraints.txt" "${what[@]}"
    install "$source/deploy/launch.sh" "$source/systemd/hibernate.sh" "$release/"
    install -m 644 "$source/systemd/$service.service" "$release/"
    if [[ $role == node ]]; then
        echo "Running the demo, which compiles the kernels. On a small board this takes minutes."
        (cd / && nice "$release/launch.sh" demo) || fail "the new release failed its demo"
    fi
    # The mark must not reach the card before the files that it vouches for.
    sync -f "$release" "$root/var/cache/$service"
    touch "$release/complete"
}

# put_setting FILE [NAME]
put_setting() {
    local target=$etc/${2:-${1##*/}}
    ! cmp -s "$1" "$target" || return 0
    [[ ! -f $target ]] || { cp -p "$target" "$target.old" && replaced+=("$target"); }
    install -m 640 "$1" "$target.new"
    chown "root:$service" "$target.new"
    sync "$target.new"
    mv "$target.new" "$target"
    changed=yes
}

# example.yaml is the YAML file as it was last put here. It shows whether that has been edited since.
put_yaml() {
    put_setting "$1" "$role.yaml"
    put_setting "$1" example.yaml
}

put_settings() {
    local file yaml=$etc/$role.yaml
    for file in ${settings:+"$settings"/*}; do
        if [[ ${file##*/} != "$role.yaml" ]]; then
            [[ ! -f $file ]] || put_setting "$file"
        elif [[ ! -f $yaml ]] || cmp -s "$yaml" "$etc/example.yaml"; then
            put_yaml "$file"
        else
            cmp -s "$file" "$yaml" || echo "Kept $yaml, which differs from $file."
        fi
    done
    [[ -f $yaml ]] || put_yaml "$source/deploy/node.yaml"
}

# point NAME RELEASE moves a link in one step. With no release, it removes the link.
point() {
    [[ -n $2 ]] || { rm -f "$opt/$1" && return; }
    ln -sfn "$2" "$opt/$1.new"
    mv -T "$opt/$1.new" "$opt/$1"
}

activate() {
    point previous "$2"
    point current "$1"
    install -D -m 644 "$opt/$1/$service.service" "$root/etc/systemd/system/$service.service"
    mkdir -p "$root/usr/local/bin"
    ln -sfn "$opt/current/launch.sh" "$root/usr/local/bin/$service"
    systemctl daemon-reload
    systemctl enable --quiet "$service"
    sync -f "$opt" "$etc"
}

# `restart` returns when the service says that it is ready. The same process must still run a while later,
# and on these settings: a node that cannot read them starts on its copy of the last good ones.
stays_up() {
    local started
    systemctl restart "$service" || return
    started=$(systemctl show --value -p InvocationID "$service")
    sleep "$PROBATION_S"
    systemctl is-active --quiet "$service" &&
        [[ $(systemctl show --value -p InvocationID "$service") == "$started" ]] &&
        [[ $(systemctl show --value -p StatusText "$service") != *"the last good"* ]]
}

# Runs on every exit, so that an error, Ctrl-C and a dropped SSH link all leave a working service.
finish() {
    local file release
    set +e
    trap '' HUP INT PIPE TERM
    if [[ -n $on_trial && -n $old ]]; then
        for file in "${replaced[@]}"; do mv "$file.old" "$file"; done
        activate "$old" "$older"
        if systemctl restart "$service"; then
            echo "install.sh: rolled back; $old runs again" >&2
        else
            echo "install.sh: rolled back, but $old does not start either; check $etc/$role.yaml" >&2
        fi
    fi
    for release in "$opt"/releases/*; do
        [[ $release -ef $opt/current || $release -ef $opt/previous ]] || rm -rf "$release"
    done
}

check_machine
mkdir -p "$opt/releases"
exec 9<"$opt"
flock -n 9 || fail "another install.sh is running"
old=$(readlink "$opt/current" || true) older=$(readlink "$opt/previous" || true)
on_trial='' changed='' replaced=()
trap finish EXIT
trap 'exit 1' HUP INT PIPE TERM

if [[ -n $rollback ]]; then
    new=$older
    [[ -n $new && -f $opt/$new/complete ]] || fail "there is no earlier release to go back to"
else
    install_packages
    make_user
    new=releases/$(fingerprint)
    [[ -f $opt/$new/complete ]] || build
fi

on_trial=yes
put_settings
if [[ $new == "$old" ]]; then activate "$new" "$older"; else activate "$new" "$old"; fi
if [[ $new == "$old" && -z $changed ]] && systemctl is-active --quiet "$service"; then
    echo "$service is up to date, and was left running."
else
    echo "Starting $service, and watching it for $PROBATION_S s."
    if ! stays_up; then
        journalctl --no-pager -o cat -n 20 -u "$service" >&2 || true
        fail "$service did not stay up; its last log lines are above"
    fi
    echo "$service runs $new. Its settings are in $etc/$role.yaml."
fi
on_trial=''
