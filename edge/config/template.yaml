# forest-edge settings. Every key is optional: remove the "# " in front of the ones you need.
# Check the file with `forest-edge doctor -c FILE`. A running node reloads it on SIGHUP.

node:
  # id: ridge-07             # default: the host name and a mark of this board
  # state_dir: /var/lib/forest-edge   # outbox and clips; default: ~/.local/state/forest-edge
  # latitude: 49.07          # for the station's plan, sun times and the species' region
  # longitude: 13.35
  # timezone: Europe/Prague  # for listening windows; default: the system's
  # trust_clock: false       # true if the board has a real-time clock
  # clock_error_ms: 5        # for locating shots; default: the kernel's own estimate

audio:
  # device: USB              # the microphone's name, or a part of it; default: the system's input

# Without a broker, alerts stay in the local log: see `forest-edge alerts`.
mqtt:
  # host: broker.example.org
  # port: 8883
  # tls: true
  # ca_file: ca.crt          # for a broker with its own certificate authority
  # username: ridge-07
  # password_file: password.txt

# A threshold is a confidence between 0 and 1. Higher gives fewer false alerts and misses more.
# `forest-edge tune` sets them from your own recordings.
detect:
  chainsaw:
    # threshold: $chainsaw
    # possible_threshold: $possible_chainsaw
    # quiet_s: 300           # this long without sawing ends the incident
    # resume_s: 60           # sawing after a pause this long raises an update at once
    # update_s: 900          # the least time between two of its alerts
  gunshot:
    # threshold: $gunshot
    # possible_threshold: $possible_gunshot   # from here up, a quiet "possible" alert; 1 for none
    # listen: [00:00 to 24:00]
  species:                   # holds for every species
    # listen: [sunrise-1h to sunrise+4h, sunset-1h to sunset+1h]
  # Parus major: {threshold: 0.9, hits: 2, within_s: 60}   # two hits in a minute start an incident
  # Naming any of these sounds here switches it on:
$sounds

species:
  # watch: [Parus major, Athene noctua]   # default: all of these
$species
  # outside_region: false    # true reports them even if the node is outside $region

# What a station may ask of this node. Clips may hold voices.
allow:
  # clips: false
  # settings: false
  # updates: false           # signed bundles and settings; `forest-edge provision` adds their update_key

# For a metered link. Threats always go at once.
link:
  # daily_kb: 1000
  # digest_s: 3600           # species alerts go together, this often
  # compact: false           # threats in 38 to 51 bytes, not JSON
  # possible_per_hour: 30    # messages about possible threats; 0 sends none

battery:
  # file: /sys/class/power_supply/battery/capacity
  # saving_below: 40         # no species work
  # resting_below: 25        # listens one minute in four
  # flat_below: 10           # sleeps until the sun is back

storage:
  # max_alerts: 200000
  # clips_mb: 500            # 0 keeps no audio
