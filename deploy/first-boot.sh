#!/usr/bin/env bash
# first-boot.sh SETTINGS installs a node from the boot partition. The user-data file that `forest-edge provision`
# writes starts it at every boot until SETTINGS is gone, so a power cut only delays it.
set -euo pipefail

settings=$1
here=$(dirname "$(readlink -f "$0")")
report=$(dirname "$settings")/forest-edge-report.txt

open_wireguard() {
    install -D -m 600 "$settings/wireguard/forest.conf" /etc/wireguard/forest.conf
    systemctl enable --quiet wg-quick@forest ssh
    # WireGuard waits until the broker's name resolves, which the node need not.
    systemctl restart --no-block wg-quick@forest ssh
}

find_battery_gauge() {
    install -m 644 "$here/90-battery.rules" /etc/udev/rules.d/
    udevadm control --reload
    udevadm trigger --settle --action=add --subsystem-match=i2c
}

# doctor needs the microphone, which a running node holds.
send_test_alert() {
    systemctl stop forest-edge
    forest-edge doctor --queue || true
    systemctl start forest-edge
}

erase_secrets() {
    [[ -d $settings.used ]] || return 0
    find "$settings.used" -type f -exec shred -n 1 {} +
    rm -r "$settings.used"
}

set_up() {
    if grep -q '^[^#]*/run/battery/' "$settings/node.yaml"; then find_battery_gauge; fi
    bash "$here/install.sh" --settings "$settings"
    [[ ! -d $settings/wireguard ]] || open_wireguard
    send_test_alert
    # Renamed first: a folder that a power cut left half erased must not be installed.
    sync
    mv "$settings" "$settings.used"
    sync
    erase_secrets
    echo "The node is installed, and its secrets have left the boot partition."
}

trap sync EXIT
erase_secrets
[[ -d $settings ]] || exit 0
# The report can be read on any computer, should the node never be heard.
set_up 2>&1 | tee "$report"
