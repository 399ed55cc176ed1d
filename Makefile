PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: install demo test test-quick test-lowest lint bench fuzz schemas samples interface reference

install: $(VENV)/.product

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ $(VENV)/.product

demo: $(VENV)/.product
	$(BIN)/ledger demo

# Some tests wait for leases and timeouts, so one more process than cores keeps every core busy.
PYTEST = $(BIN)/python -m pytest --quiet --dist worksteal --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1))

test: $(VENV)/.tools
	$(PYTEST)

test-quick: $(VENV)/.tools
	$(PYTEST) tests/events tests/rules tests/stats tests/imports tests/target tests/test_docs.py tests/test_layout.py \
		tests/test_promises.py --ignore tests/rules/test_state_machine.py

lint: $(VENV)/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# For example: make bench SCALE='--cache ~/.cache/ledger-bench --million'
bench: $(VENV)/.tools
	$(BIN)/python -m benchmarks.luck
	$(BIN)/python benchmarks/timing.py
	$(BIN)/python benchmarks/effects.py
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/race.py
	$(BIN)/python benchmarks/pushes.py
	$(BIN)/python benchmarks/metrics.py
	$(BIN)/python -m benchmarks.gate
	$(BIN)/python -m benchmarks.cheats
	$(BIN)/python -m benchmarks.checkouts
	$(BIN)/python -m benchmarks.artifacts
	$(BIN)/python benchmarks/report.py
	$(BIN)/python benchmarks/ui.py
	$(BIN)/python -m benchmarks.plumbing
	$(BIN)/python -m benchmarks.scale $(SCALE)

# For example: make fuzz FUZZ='metrics secrets' FUZZ_SECONDS=600
FUZZ ?= $$($(BIN)/python -c 'import fuzz; print(*fuzz.HARNESSES)')
FUZZ_SECONDS ?= 120

fuzz: $(VENV)/.tools
	$(BIN)/python -m pip install --quiet --editable '.[fuzz]'
	for name in $(FUZZ); do $(BIN)/python -m fuzz $$name -max_total_time=$(FUZZ_SECONDS) || exit; done
	$(BIN)/python -m fuzz.growth $(FUZZ_SECONDS)

# Writes the schemas of the current models. Those in schemas/format-N are frozen, and stay as they are.
schemas: $(VENV)/.product
	$(BIN)/python -m ledger.schema_files schemas

# Adds the samples that are missing. Existing ones define the format, so they are never written again.
samples: $(VENV)/.tools
	$(BIN)/python -m tests.support.histories samples

# Pins the names, flags and keys that are new. It removes none.
interface: $(VENV)/.tools
	$(BIN)/python -m tests.support.interface

# Writes the reference's pages on the commands, the Python API and the settings.
reference: $(VENV)/.tools
	$(BIN)/python -m tools.reference docs/reference

# The suite on the oldest release of each library that pyproject.toml allows.
test-lowest:
	mkdir -p build
	sed -n '/^dependencies/,/^dev /p' pyproject.toml | grep -o '[a-z0-9-]*>=[0-9.]*' | sed 's/>=/==/' > build/lowest.txt
	PIP_CONSTRAINT=$(CURDIR)/build/lowest.txt $(MAKE) test VENV=build/lowest
