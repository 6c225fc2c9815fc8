PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-statsforecast flights benchmark

demo: .venv/ready
	$(BIN)/whenfit demo

test: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -q

# statsforecast holds pandas back a major version, so it gets an environment of its own, laid over the main one.
SITE := import site; print(site.getsitepackages()[0])
test-statsforecast: .venv/ready
	$(PYTHON) -m venv .venv/statsforecast
	$(BIN)/python -c '$(SITE)' > "$$(.venv/statsforecast/bin/python -c '$(SITE)')/main.pth"
	.venv/statsforecast/bin/python -m pip install --quiet --editable ".[statsforecast]"
	.venv/statsforecast/bin/python -m pytest -q -k statsforecast

flights: .venv/ready
	$(BIN)/python examples/flights/build.py
	cd examples/flights && ../../$(BIN)/whenfit plan

benchmark: .venv/ready
	$(BIN)/python benchmarks/speed.py

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
