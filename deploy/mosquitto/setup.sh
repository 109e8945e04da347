#!/usr/bin/env bash
set -euo pipefail
export LC_ALL=C
umask 077

usage() {
    cat <<'END'
Set up Debian's Mosquitto for forest-edge. Run it with sudo, on the broker's machine.

  setup.sh init HOST...   TLS, ACL and persistence. HOST is each name or address that nodes will use.
  setup.sh add ID...      A login for each node. The ids `station` and `viewer` get those roles' rights.
  setup.sh remove ID...   Withdraw logins.

Running it again keeps the certificate authority, the ACL and every password.
END
}

here=$(dirname "$(readlink -f "$0")")
etc=${FOREST_EDGE_ROOT:-}/etc/mosquitto
home=$etc/forest-edge

fail() {
    echo "setup.sh: $*" >&2
    exit 2
}

# Mosquitto reads these files after it has dropped its privileges.
give_to_broker() {
    chown mosquitto: "$WORK/$1"
    mv "$WORK/$1" "$home/$1"
}

# certify NAME SUBJECT EXTENSIONS SIGNING_OPTION... writes NAME.key and NAME.crt in $WORK.
certify() {
    local name=$WORK/$1 subject=$2 extensions=$3
    shift 3
    : >"$WORK/index"
    {
        openssl req -config "$here/openssl.cnf" -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes \
            -subj "/CN=$subject" -keyout "$name.key" -out "$name.csr" &&
            openssl ca -config "$here/openssl.cnf" -batch -notext -extensions "$extensions" \
                -in "$name.csr" -out "$name.crt" "$@"
    } 2>"$WORK/log" || fail "openssl made no certificate for $ALT_NAMES: $(cat "$WORK/log")"
}

alt_names() {
    local host names=()
    for host; do
        if [[ $host =~ ^[0-9.]+$ || $host =~ ^[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*$ ]]; then
            names+=("IP:$host")
        elif [[ $host =~ ^[A-Za-z0-9][A-Za-z0-9.-]*$ ]]; then
            names+=("DNS:$host")
        else
            fail "\"$host\" is no host; give a bare name or address, such as broker.example.org"
        fi
    done
    local IFS=,
    echo "${names[*]}"
}

init() {
    local known=() hosts conf=$etc/conf.d/forest-edge.conf
    # Nodes in the forest still use the names of earlier runs.
    [[ ! -f $home/hosts ]] || mapfile -t known <"$home/hosts"
    ALT_NAMES=$(alt_names "$@")
    mapfile -t hosts < <(printf '%s\n' "$@" "${known[@]}" localhost 127.0.0.1 | awk '!seen[$0]++')
    ALT_NAMES=$(alt_names "${hosts[@]}")
    export ALT_NAMES
    if [[ ! -f $home/ca.crt ]]; then
        certify ca "forest-edge authority" authority -selfsign -keyfile "$WORK/ca.key"
        mv "$WORK/ca.key" "$WORK/ca.crt" "$home/"
    fi
    certify broker "forest-edge broker" broker -cert "$home/ca.crt" -keyfile "$home/ca.key"
    give_to_broker broker.key
    give_to_broker broker.crt
    printf '%s\n' "${hosts[@]}" >"$home/hosts"
    [[ -f $home/acl ]] || { cp "$here/acl" "$WORK/" && give_to_broker acl; }
    [[ -f $home/passwords ]] || { : >"$WORK/passwords" && give_to_broker passwords; }

    local fresh=
    [[ -f $conf ]] || { install -m 644 "$here/forest-edge.conf" "$conf" && fresh=yes; }
    if ! systemctl restart mosquitto; then
        [[ -z $fresh ]] || { rm "$conf" && systemctl restart mosquitto; } || true
        fail "Mosquitto did not start with these settings. Another file in $etc may set port 8883," \
            "password_file or acl_file; see: journalctl -u mosquitto"
    fi
    echo "Mosquitto listens on port 8883 as ${hosts[*]}. Next: $0 add station ridge-07"
}

# The ACL says why the station's user name is the topics' prefix.
user_of() {
    if [[ $1 == station ]]; then echo forest; else echo "$1"; fi
}

has_login() {
    cut -d: -f1 "$home/passwords" | grep -xF -- "$(user_of "$1")" >/dev/null
}

settings_for() {
    # Quoted, since YAML would read an id such as 007 as a number.
    [[ $1 == station ]] || printf 'node:\n  id: "%s"\n\n' "$1"
    printf 'mqtt:\n  host: "%s"\n  ca_file: ca.crt\n  username: "%s"\n  password_file: password.txt\n' \
        "$(head -n 1 "$home/hosts")" "$(user_of "$1")"
}

add() {
    local id folder
    for id; do
        folder=$home/logins/$id
        if has_login "$id"; then
            echo "$id already has a login. For a new password, remove it first."
            continue
        fi
        mkdir -p "$folder"
        cp "$home/ca.crt" "$folder/"
        openssl rand -hex 16 >"$folder/password.txt"
        case $id in
            viewer) ;;
            station) settings_for "$id" >"$folder/station.yaml" ;;
            *) settings_for "$id" >"$folder/node.yaml" ;;
        esac
        # Hashed in a file, since `ps` shows a command line to every user.
        echo "$(user_of "$id"):$(<"$folder/password.txt")" >"$WORK/entry"
        mosquitto_passwd -U "$WORK/entry"
        cat "$home/passwords" "$WORK/entry" >"$WORK/passwords"
        give_to_broker passwords
        echo "$id: its login is in $folder"
    done
    systemctl reload mosquitto
}

remove() {
    local id
    for id; do has_login "$id" || fail "$id has no login; they are listed in $home/passwords"; done
    for id; do
        awk -F: -v user="$(user_of "$id")" '$1 != user ""' "$home/passwords" >"$WORK/passwords"
        give_to_broker passwords
        rm -rf "${home:?}/logins/$id"
        echo "$id can no longer log in."
    done
    systemctl reload mosquitto
}

case ${1:-} in
    -h | --help) usage && exit ;;
    init | add | remove) [[ $# -ge 2 ]] || { usage >&2 && exit 2; } ;;
    *) usage >&2 && exit 2 ;;
esac
[[ -d $etc/conf.d ]] || fail "Mosquitto is missing; run: sudo apt install mosquitto openssl"
[[ -w $etc ]] || fail "run this with sudo"
if [[ $1 != init ]]; then
    [[ -f $home/passwords ]] || fail "first run: $0 init HOST"
    for id in "${@:2}"; do
        [[ $id =~ ^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$ ]] ||
            fail "\"$id\" is no id; use up to 64 ASCII letters, digits, dots and dashes, such as ridge-07"
        [[ $id != forest ]] || fail "\"forest\" is the station's user name; give the node another id"
    done
fi
install -d -m 755 "$home"
exec 9<"$home"
flock 9
WORK=$(mktemp -d "$home/work.XXXXXX")
export WORK
trap 'rm -rf "$WORK"' EXIT
"$@"
