# An FPGA board's serial port.
#
# Docker refuses to start a container whose `devices` are absent, and never adds one later. So the
# server sees the host's /dev, and may open only USB serial ports there.

services:
  init:
    environment:
      FIXED_BY_FPGA: ${STRONGROOM_FPGA:+FPGA}

  strongroom:
    volumes:
      - /dev:/host/dev:ro
    tmpfs: ["/host/dev/shm:mode=000"] # Hides the host's shared memory.
    device_cgroup_rules: ["c 188:* rw", "c 166:* rw"] # ttyUSB and ttyACM.
    group_add: ["${FPGA_GROUP:-20}"] # The port's group on the host: dialout, on Debian and Ubuntu.
    environment:
      STRONGROOM_FPGA: /host${FPGA_PORT:-/dev/ttyUSB0}
