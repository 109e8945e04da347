#!/usr/bin/env bash
# ExecStopPost of forest-edge.service. When the node has left because its battery is flat, this sets
# the real-time clock's alarm and powers the board off. A board that might not wake is never powered off.
set -euo pipefail

[[ ${EXIT_CODE:-} == exited && ${EXIT_STATUS:-} == 75 ]] || exit 0

after_s=${WAKE_AFTER_S:-3600}
rtc=${WAKE_RTC:-/sys/class/rtc/rtc0}

# An alarm that rang before the shutdown had ended would wake nothing.
if ! [[ $after_s =~ ^[1-9][0-9]{2,4}$ ]] || ((after_s < 300 || after_s > 86400)); then
    echo "WAKE_AFTER_S must be 300 to 86400 seconds; using 3600" >&2
    after_s=3600
fi

set_alarm() {
    local now_s alarm_s
    [[ -f $rtc/wakealarm ]] || return
    # The clock's own time, which may differ from the system's.
    now_s=$(cat "$rtc/since_epoch") || return
    # The kernel refuses a new alarm while one is pending.
    echo 0 >"$rtc/wakealarm" || return
    echo "$((now_s + after_s))" >"$rtc/wakealarm" || return
    # It reads back empty unless the alarm is armed. Some chips round to a whole minute.
    alarm_s=$(cat "$rtc/wakealarm") || return
    ((${alarm_s:-0} > now_s + after_s - 120 && alarm_s < now_s + after_s + 120))
}

if set_alarm; then
    echo "The battery is flat: powering off for $after_s s."
    exec systemctl --no-block poweroff
fi

echo "The battery is flat, but $rtc took no wake alarm: staying on, and trying again in $after_s s." >&2
# Restarting every few seconds would drain what is left. The service stops only if its return is booked.
systemd-run --quiet --collect --on-active="$after_s" systemctl start forest-edge.service
systemctl --no-block stop forest-edge.service
