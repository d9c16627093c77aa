# The container image, where there is no Docker engine: see docs/internals/testing.md. Needs root.

.PHONY: image image-check pin-cuda

# CUDA=12 or CUDA=13 builds that variant. BASE names a base image that buildah can have.
image:
	BASE=$(BASE) CUDA=$(CUDA) tools/image/build.sh

image-check: image $(VENV)/.package $(VENV)/.dev $(VENV)/.parts
	PATH="$(CURDIR)/build/parts/bin:$$PATH" $(BIN)/python -m tools.image $(if $(CUDA),--cuda $(CUDA)) $(ARGS)

# Needs uv. Only what requirements/run.txt lacks is written, so that the two can't disagree.
pin-cuda:
	for cuda in 12 13; do \
		uv pip compile --quiet --python-platform linux --python-version 3.11 --no-header --no-annotate \
			pyproject.toml --extra cuda$$cuda -c requirements/run.txt -o deploy/cuda$$cuda.txt || exit; \
		cut -d= -f1 requirements/run.txt | sed 's|.*|/^&==/d|' | sed -i -f - deploy/cuda$$cuda.txt; \
	done
