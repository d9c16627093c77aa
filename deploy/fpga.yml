# An FPGA board's serial port.

services:
  strongroom:
    devices:
      - ${FPGA_PORT:-/dev/ttyUSB0}:/dev/fpga
    group_add: ["${FPGA_GROUP:-20}"] # The port's group on the host: dialout, on Debian and Ubuntu.
    environment:
      STRONGROOM_FPGA: /dev/fpga
