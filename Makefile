PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint faults bench diagrams clean

demo: .venv/core.stamp
	$(BIN)/handrail demo

test: .venv/dev.stamp
	$(BIN)/pytest -n auto --dist worksteal

lint: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The long run of the fault simulator, the kills and the fuzzers. `make test` does a short one.
faults: .venv/dev.stamp
	HANDRAIL_FAULT_SEEDS=400 HANDRAIL_KILLS=1000 HANDRAIL_ORDERS=200 HANDRAIL_FUZZ_ROUNDS=5000 \
		$(BIN)/pytest -n auto --dist worksteal tests/faults $$(find tests -name 'test_*fuzz*.py')

bench: .venv-bench/peers.stamp
	.venv-bench/bin/python -m benchmarks.speed $(ARGS)

diagrams: .venv/dev.stamp
	$(BIN)/handrail diagram all -o diagrams/generated

clean:
	rm -rf .venv .venv-bench build *.egg-info

$(BIN)/python .venv-bench/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Handrail needs Python 3.11 or later; try: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(patsubst %/bin/python,%,$@)

.venv/core.stamp: pyproject.toml | $(BIN)/python
	$(PIP) -e .
	@touch $@

.venv/dev.stamp: pyproject.toml | $(BIN)/python
	$(PIP) -e ".[dev]"
	@touch $@ .venv/core.stamp

# The peers bring many dependencies, so they get an environment of their own.
.venv-bench/peers.stamp: pyproject.toml benchmarks/peers.txt | .venv-bench/bin/python
	.venv-bench/bin/python -m pip install --quiet --disable-pip-version-check -e . -r benchmarks/peers.txt
	@touch $@
