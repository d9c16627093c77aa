# The FPGA targets, included by the top Makefile. For example: make flash BOARD=ulx3s BUILD=aead

# Set these on make's command line. They ignore the environment, where conda defines BUILD.
# ulx3s or arty.
BOARD := ulx3s
# A name from offload/devices/fpga/builds.py.
BUILD := default
BAUD := 3000000
# Where `make flash` writes: sram, which lasts until the power goes, or flash.
TO := sram

FPGA := $(BIN)/python -m tools.fpga
FPGA_FOLDER := build/fpga/$(BOARD)-$(BUILD)-$(BAUD)
FPGA_OPTIONS := --board $(BOARD) --build $(BUILD) --baud $(BAUD) --folder $(FPGA_FOLDER)
FPGA_SOURCES := $(wildcard hdl/rtl/* hdl/boards/*.v hdl/boards/$(BOARD)/*.* tools/fpga/*.py) \
	offload/devices/fpga/builds.py

OWN_YOSYS := build/yosys/bin/yosys
YOSYS ?= $(or $(shell command -v yosys),$(OWN_YOSYS))
export YOSYS
NEEDS_YOSYS := $(filter $(OWN_YOSYS),$(YOSYS))
NEEDS_ulx3s := $(NEEDS_YOSYS) $(VENV)/.hdl

OPENFPGALOADER ?= openFPGALoader
LOADER_ulx3s := --board ulx3s
LOADER_arty := --board arty_a7_100t
LOADER_TO_sram := --write-sram
LOADER_TO_flash := --write-flash

.PHONY: bitstream fit flash can-flash lint-hdl hdl-figures codesign

bitstream: $(FPGA_FOLDER)/strongroom.bit

fit: $(VENV)/.package $(NEEDS_YOSYS)
	@$(FPGA) fit $(FPGA_OPTIONS)

flash: can-flash $(FPGA_FOLDER)/strongroom.bit
	$(OPENFPGALOADER) $(LOADER_$(BOARD)) $(LOADER_TO_$(TO)) $(FPGA_FOLDER)/strongroom.bit

# Comes before the build, which takes minutes.
can-flash:
	@test -n "$(LOADER_TO_$(TO))" || { echo "TO must be sram or flash."; exit 1; }
	@command -v $(OPENFPGALOADER) >/dev/null || { echo "$(OPENFPGALOADER) was not found." \
		"Debian, Ubuntu and Homebrew have it as the package openfpgaloader."; exit 1; }

lint-hdl: $(VENV)/.package $(VENV)/.dev
	@$(FPGA) lint

# Slow, so finished results are kept. ARGS may name cores, and may hold --again.
hdl-figures: $(VENV)/.package $(VENV)/.dev $(VENV)/.hdl $(NEEDS_YOSYS)
	@$(FPGA) figures $(ARGS)

codesign: $(VENV)/.package $(VENV)/.dev $(NEEDS_YOSYS)
	@$(FPGA) codesign

# If timing is missed narrowly, try another placement with ARGS='--seed 2'.
$(FPGA_FOLDER)/strongroom.bit: $(FPGA_SOURCES) | $(VENV)/.package $(NEEDS_$(BOARD))
	@$(FPGA) bitstream $(FPGA_OPTIONS) $(ARGS)

$(VENV)/.hdl: requirements/hdl.txt $(VENV)/.run
	@echo "Installing nextpnr ..."
	@$(PIP) -r $<
	@touch $@

$(OWN_YOSYS):
	@command -v micromamba >/dev/null || { echo "Yosys was not found. Install 0.69 or later," \
		"name it with YOSYS=, or install micromamba so that make can fetch it."; exit 1; }
	@echo "Installing Yosys into build/yosys ..."
	@micromamba create --quiet --yes --prefix "$(CURDIR)/build/yosys" --channel conda-forge yosys=0.69
