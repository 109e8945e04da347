# A node's settings. As it stands, the node listens and keeps its alerts in the local log.
# `forest-edge init -` prints the other keys. After a change: sudo systemctl reload forest-edge

node:
  # id: ridge-07             # the same as mqtt.username; a change needs a restart
  # latitude: 49.07
  # longitude: 13.35

audio:
  # device: USB              # the microphone's name, or a part of it

# deploy/mosquitto/setup.sh makes this section and its two files, which go beside this one.
mqtt:
  # host: broker.example.org
  # ca_file: ca.crt
  # username: ridge-07
  # password_file: password.txt

# A 12 V LiFePO4 battery, measured by an INA219: see firmware-notes/power.md.
battery:
  # file: /run/battery/in1_input
  # saving_below: 13.0
  # resting_below: 12.8
  # flat_below: 12.4
  # hysteresis: 0.2
