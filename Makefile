PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test flights benchmark

demo: .venv/ready
	$(BIN)/whenfit demo

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

flights: .venv/ready
	$(BIN)/python examples/flights/build.py
	cd examples/flights && ../../$(BIN)/whenfit plan

benchmark: .venv/ready
	$(BIN)/python benchmarks/speed.py

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
