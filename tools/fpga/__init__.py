"""The FPGA flow behind the targets in hdl/hdl.mk."""
