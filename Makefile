# Every target sets up what it needs, in .venv.

VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
CRATE := --locked --manifest-path offload/native/Cargo.toml
NATIVE_SOURCES := $(shell find offload/native -name target -prune -o -type f -print)
# The system's first: it is built with profile-guided optimisation, and pyenv's, for one, is not.
PYTHON ?= $(shell for name in /usr/bin/python3 python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)

NO_PYTHON := Strongroom needs Python 3.11 or later, with venv (on Debian, python3-venv).
PREFIX := /opt/strongroom
BINDIR := /usr/local/bin
KILLS := 1000
CRASHES := tests/upkeep/test_crashes.py
QUICK_TESTS := tests/fs tests/test_docs.py tests/surface/test_comparing.py tests/surface/test_documenting.py \
	$(patsubst %,tests/library/test_%.py,damage faults policy records scheduler streams)
BACKEND_TESTS := tests/dav tests/fs tests/s3 tests/service tests/upkeep
# Those of them that lean hardest on the SQL, or on the store's operations.
MAIN_BACKEND_TESTS := tests/fs tests/s3 \
	$(patsubst %,tests/dav/test_%.py,locks nextcloud) \
	$(patsubst %,tests/service/test_%.py,accounts admin audit drop_links files grants hand_over \
		passkeys password_links teams thumbnails uploads) \
	$(patsubst %,tests/upkeep/test_%.py,backup clean_up keys recover scrub)
# Files run in their own order, so that each process starts Chromium once.
SIDE_BY_SIDE := --numprocesses 2 --dist loadgroup --no-loadscope-reorder

export PATH := $(PATH):$(HOME)/.cargo/bin
# Cargo compiles PyO3 again whenever this changes, and pip sets it only if it is unset.
export PYO3_PYTHON := $(CURDIR)/$(BIN)/python

.PHONY: run install check test test-long crash test-install lint lint-python docs bench gpu-check pin clean

run: $(VENV)/.package
	@$(BIN)/strongroom serve $(ARGS)

# For all users of the machine, with the pinned packages. Needs root.
install:
	@test -n "$(PYTHON)" || { echo "$(NO_PYTHON)"; exit 1; }
	@cargo --version >/dev/null || { echo "Strongroom needs Rust 1.89 or later, on root's PATH."; exit 1; }
	umask 022 && $(PYTHON) -m venv "$(PREFIX)" && "$(PREFIX)/bin/pip" install --quiet -r requirements/run.txt
	rm -rf build/lib.* # It would keep the modules that a release has removed.
	umask 022 && PYO3_PYTHON="$(PREFIX)/bin/python" "$(PREFIX)/bin/pip" install --quiet --no-deps --no-build-isolation .
	@"$(PREFIX)/bin/python" -P -c 'import offload._native' || { \
		echo "The native extension was not built. It needs a C compiler and Rust 1.89 or later."; exit 1; }
	ln -sf "$(PREFIX)/bin/strongroom" "$(BINDIR)/strongroom"

# The linters for Python, and the quick tests that need no server, browser or simulator.
check: lint-python
	$(BIN)/pytest $(SIDE_BY_SIDE) -m 'not (hdl or install or long)' $(QUICK_TESTS) $(ARGS)

test: $(VENV)/.package $(VENV)/.dev $(VENV)/.node $(VENV)/.parts
	@if $(BIN)/python -c 'import offload._native' 2>/dev/null; then cargo test --quiet --release $(CRATE); \
	else echo "Skipping the Rust tests: the native extension is not built."; fi
	$(BIN)/pytest $(SIDE_BY_SIDE) $(ARGS)
	$(if $(ARGS),,$(BIN)/pytest $(SIDE_BY_SIDE) --shared-backends $(MAIN_BACKEND_TESTS))

# The rest: whole frames and every build on the board, huge zips and folders. Over an hour.
test-long: $(VENV)/.package $(VENV)/.dev $(VENV)/.node $(VENV)/.parts
	$(BIN)/pytest $(SIDE_BY_SIDE) -m 'long or (hdl and sampled)' $(ARGS)
	$(if $(ARGS),,$(BIN)/pytest $(SIDE_BY_SIDE) --shared-backends $(BACKEND_TESTS))

# 1,000 kills. ARGS=--shared-backends runs it on PostgreSQL and S3.
crash: $(VENV)/.package $(VENV)/.dev $(VENV)/.parts
	KILLS=$(KILLS) $(BIN)/pytest -s --timeout 0 $(CRASHES) -k at_random $(ARGS)

# Installs a wheel, and the last commit by its git URL, each into a new environment.
test-install: $(VENV)/.package $(VENV)/.dev
	$(BIN)/pytest --numprocesses 2 -m install $(ARGS)

# With --release, clippy reuses the C libraries and macros that the extension was built with.
lint: lint-python lint-hdl
	cargo fmt --check --manifest-path offload/native/Cargo.toml
	cargo clippy --quiet --release --all-targets $(CRATE) -- -D warnings

lint-python: $(VENV)/.package $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

# Rewrites the manual's tables of settings and commands from the code.
docs: $(VENV)/.run
	$(BIN)/python -m tools.docs

bench: $(VENV)/.package $(VENV)/.dev
	$(BIN)/python -m bench $(ARGS)

# Needs a GPU, and the cuda12 or cuda13 extra in .venv: see docs/operating/gpu.md.
gpu-check: $(VENV)/.package
	$(BIN)/python -m offload.devices.gpu.check $(ARGS)
	$(BIN)/python -m bench.gpu_server

# Needs uv. The files that it writes name no index.
pin:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS) \
		pyproject.toml --group build -o requirements/run.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS) \
		--group dev -c requirements/run.txt -o requirements/dev.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS) \
		--group hdl -c requirements/dev.txt -c requirements/run.txt -o requirements/hdl.txt
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate $(ARGS) \
		--group generator --no-deps -o requirements/generator.txt
	$(MAKE) pin-cuda

clean:
	rm -rf $(VENV) build dist *.egg-info offload/*.so offload/native/target tests/node/node_modules

include hdl/hdl.mk
include deploy/deploy.mk

$(VENV)/.run: requirements/run.txt
	@test -n "$(PYTHON)" || { echo "$(NO_PYTHON)"; exit 1; }
	@echo "Installing the Python packages into $(VENV) ..."
	@$(PYTHON) -m venv $(VENV)
	@$(PIP) -r $<
	@touch $@

$(VENV)/.dev: requirements/dev.txt requirements/generator.txt $(VENV)/.run
	@echo "Installing the test tools ..."
	@$(PIP) -r $<
	@$(PIP) --no-deps -r requirements/generator.txt
	@touch $@

$(VENV)/.node: tests/node/package.json $(VENV)/.run
	@if command -v npm >/dev/null; then (cd tests/node && npm install --silent --no-package-lock \
		--no-audit --no-fund --ignore-scripts) && touch $@; fi

# Servers and clients for the tests. Without micromamba, those tests use the PATH's, or skip.
$(VENV)/.parts: $(VENV)/.run Makefile
	@if command -v micromamba >/dev/null; then echo "Installing the test servers into build/parts ..."; \
		micromamba create --quiet --yes --prefix "$(CURDIR)/build/parts" --channel conda-forge \
		awscli caddy docker-compose rclone seaweedfs vault >/dev/null && touch $@; fi

# Left unstamped while the extension is missing, so that the next run tries to build it again.
$(VENV)/.package: $(VENV)/.run pyproject.toml $(NATIVE_SOURCES)
	@echo "Building Strongroom and its native extension (a minute or two, the first time) ..."
	@rm -f offload/_native*.so
	@$(PIP) --verbose --verbose --no-deps --no-build-isolation --editable . >$(VENV)/build.log 2>&1 \
		|| { cat $(VENV)/build.log; exit 1; }
	@$(BIN)/python -m compileall -q -x target app migrations offload
	@if $(BIN)/python -c 'import offload._native' 2>/dev/null; then touch $@; else printf '%s\n' "" \
		"The native extension was not built (see $(VENV)/build.log), so encryption will be slow." \
		"It needs a C compiler and Rust 1.89 or later. This gets Rust; then run make again:" "" \
		"  curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh -s -- -y" ""; fi
