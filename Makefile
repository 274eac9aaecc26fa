PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint audit faults benchmark

demo: .venv/service
	$(BIN)/veilstat demo $(OPTIONS)

test: .venv/development
	$(BIN)/python -c "import veilstat_app.server"  # compiles the kernels once, before the workers need them
	OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(OPTIONS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

audit: .venv/development
	$(BIN)/python -m assurance.audit $(OPTIONS)

faults: .venv/development
	$(BIN)/python -m assurance.faults $(OPTIONS)

benchmark: .venv/benchmark
	$(BIN)/python -m benchmarks.speed $(OPTIONS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/service: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/service

.venv/benchmark: .venv/development
	$(BIN)/pip install --quiet --editable '.[benchmark]'
	touch $@
