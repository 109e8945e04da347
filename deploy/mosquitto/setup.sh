#!/usr/bin/env bash
set -euo pipefail
export LC_ALL=C
umask 077

usage() {
    cat <<'END'
Set up Debian's Mosquitto for forest-edge. Run it with sudo, on the broker's machine.

  setup.sh install FOLDER Use the broker's folder that `forest-edge provision` wrote.
  setup.sh init HOST...   Or start without one: TLS, ACL and persistence. HOST is each name that nodes will use.
  setup.sh add ID...      A login for each node. The ids `station` and `viewer` get those roles' rights.
  setup.sh remove ID...   Withdraw logins.

Running it again keeps the certificate authority, every password, and an ACL or conf file that you edited.
END
}

here=$(dirname "$(readlink -f "$0")")
etc=${FOREST_EDGE_ROOT:-}/etc/mosquitto
home=$etc/forest-edge
# Checksums of the ACL and the conf file of release 0.1.0, which kept no copies to compare with.
readonly FIRST_RELEASE="46222fe6acba4ac7 6c2dbeca8b5b60da"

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

# put_shipped NAME TARGET brings a file up to this release, unless someone has edited it.
put_shipped() {
    local last=$home/$1.shipped
    if [[ -f $2 && " $FIRST_RELEASE " != *" $(sha256sum <"$2" | cut -c 1-16) "* ]] && ! cmp -s "$2" "$last"; then
        cmp -s "$2" "$here/$1" || echo "Kept $2, which was edited. Check that it has all that $here/$1 has."
    else
        cat "$here/$1" >"$2"
        cat "$here/$1" >"$last"
    fi
}

# Expects broker.key and broker.crt in $WORK.
start_broker() {
    local conf=$etc/conf.d/forest-edge.conf fresh=
    give_to_broker broker.key
    give_to_broker broker.crt
    put_shipped acl "$home/acl"
    chown mosquitto: "$home/acl"
    [[ -f $conf ]] || fresh=yes
    put_shipped forest-edge.conf "$conf"
    [[ -z $fresh ]] || chmod 644 "$conf"
    if ! systemctl restart mosquitto; then
        [[ -z $fresh ]] || { rm "$conf" && systemctl restart mosquitto; } || true
        fail "Mosquitto did not start with these settings. Another file in $etc may set port 8883," \
            "password_file or acl_file; see: journalctl -u mosquitto"
    fi
    echo "Mosquitto listens on port 8883 as $(paste -sd ' ' "$home/hosts")."
}

make_passwords() {
    [[ -f $home/passwords ]] || { : >"$WORK/passwords" && give_to_broker passwords; }
}

# The logins are made by the code that `provision` uses, from the clone or from the offline folder's wheel.
logins() {
    local source=${here%/deploy/*}
    local wheels=("$source"/wheels/forest_edge-*.whl)
    (cd / && PYTHONPATH=$source:${wheels[0]} python3 -B -m edge.fleet.logins "$home" "$@")
}

init() {
    local known=() hosts
    [[ ! -f $home/ca.crt || -f $home/ca.key ]] ||
        fail "this broker's authority is in a folder of \`forest-edge provision\`; give the name to its --broker"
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
    printf '%s\n' "${hosts[@]}" >"$home/hosts"
    make_passwords
    start_broker
    echo "Next: $0 add station ridge-07"
}

install_provisioned() {
    [[ -f $1/broker.key && -f $1/passwords ]] ||
        fail "$1 is not the broker's folder; give FOLDER/broker, as \`forest-edge provision\` wrote it"
    [[ ! -f $home/ca.crt ]] || cmp -s "$1/ca.crt" "$home/ca.crt" ||
        fail "this broker has another authority, and its nodes would be cut off. Copy ca.crt, ca.key and" \
            "hosts from $home to the keys folder of a new fleet folder, and provision into that."
    for name in ca.crt hosts; do cat "$1/$name" >"$home/$name"; done
    for name in broker.crt broker.key; do cat "$1/$name" >"$WORK/$name"; done
    make_passwords
    logins merge "$(realpath "$1/passwords")"
    start_broker
}

case ${1:-} in
    -h | --help) usage && exit ;;
    install | init | add | remove) [[ $# -ge 2 ]] || { usage >&2 && exit 2; } ;;
    *) usage >&2 && exit 2 ;;
esac
[[ -d $etc/conf.d ]] || fail "Mosquitto is missing; run: sudo apt install mosquitto openssl"
[[ -w $etc ]] || fail "run this with sudo"
[[ $1 == init ]] || command -v python3 >/dev/null || fail "Python is missing; run: sudo apt install python3"
[[ $1 == in* || -f $home/passwords ]] || fail "first run: $0 init HOST"
install -d -m 755 "$home"
exec 9<"$home"
flock 9
WORK=$(mktemp -d "$home/work.XXXXXX")
export WORK
trap 'rm -rf "$WORK"' EXIT
case $1 in
    init) "$@" ;;
    install) install_provisioned "$2" ;;
    *)
        logins "$@"
        systemctl reload mosquitto
        ;;
esac
