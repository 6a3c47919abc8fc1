# Each target sets up .venv with what it needs. To use an environment of your own: make test BIN=/path/to/bin
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
needs = $(if $(filter $(VENV)/bin,$(BIN)),$(VENV)/.has-$(1))

# uv installs in seconds, but leaves compiling to the first import.
INSTALL := $(VENV)/bin/uv pip install --quiet
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-oldest test-newest lint bench experiments
.DELETE_ON_ERROR:

demo: $(call needs,rpca)
	$(BIN)/rpca detect-outliers sample_data/frames -o build/demo --overlays --eigenimages build/demo/eigenimages
	$(BIN)/rpca evaluate build/demo/masks sample_data/truth
	$(BIN)/rpca report build/demo -o build/demo/report.html -q
	@echo
	@echo "Open build/demo/report.html in a browser. Masks, overlays and tables are beside it."

# Some tests need the pretrained weights, which are fetched once. Without a network, those are skipped.
WEIGHTS := from rpca_cli.models.networks.weights import choose; print(choose(None).folder)
test: $(call needs,test)
	RPCA_TEST_WEIGHTS="$${RPCA_TEST_WEIGHTS:-$$($(BIN)/python -c '$(WEIGHTS)' 2>/dev/null)}" \
	$(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist loadfile

# The tests of decoding, locks, the weights' fetch and the networks, and one whole run: with the oldest versions
# that pyproject.toml allows, and with the newest Python on the machine and the newest versions for it.
LIBRARY_TESTS := tests/frames tests/results/store/test_filelock.py tests/models/networks/test_runtime.py \
	tests/models/networks/test_weights.py
test-oldest: INTERPRETER = $(VENV)/bin/python
test-oldest: RESOLUTION = lowest-direct
test-newest: INTERPRETER = $(shell .ci/newest-python)
test-newest: RESOLUTION = highest
test-oldest test-newest: $(VENV)/bin/uv
	$(VENV)/bin/uv venv --quiet --clear --python "$(INTERPRETER)" build/$@
	$(INSTALL) --python build/$@ --resolution $(RESOLUTION) --editable ".[video]" "pytest>=8.2" "hypothesis>=6.100"
	build/$@/bin/python -m pytest --disable-warnings -p no:cacheprovider $(LIBRARY_TESTS)

lint: $(call needs,lint)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

bench: $(call needs,bench)
	$(BIN)/python -m benchmarks.speed $(if $(FRAMES),"$(FRAMES)")

experiments: $(call needs,experiments)
	$(BIN)/python -m experiments $(if $(VIEWS),--views "$(VIEWS)")

extras-test := [test,video,dask,sklearn,names]
extras-lint := [lint,video,dask,sklearn,names]
extras-bench := [bench,dask]
extras-experiments := [experiments]

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --editable ".$(extras-$*)"
	@touch $@

$(VENV)/.has-test $(VENV)/.has-lint: $(VENV)/.has-%: pyproject.toml | $(VENV)/bin/uv
	$(INSTALL) --python $(VENV) --editable ".$(extras-$*)"
	@touch $@

$(VENV)/bin/uv: | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --disable-pip-version-check uv

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("rpca needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
