PYTHON ?= python3
CORES ?= all
BIN := .venv/bin

.PHONY: demo test lint test-conda test-cluster test-kills bench

demo: .venv/installed
	$(BIN)/snakemake --cores $(CORES) --quiet rules --config run=digits

test: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

# These three need more than `make test` may assume; docs/clusters.md says what.
test-conda: .venv/installed
	$(BIN)/pytest tests/system/check_conda.py

test-cluster: .venv/installed
	$(BIN)/pip install --quiet --editable '.[slurm]'
	$(BIN)/pytest tests/system/check_slurm.py

test-kills: .venv/installed
	$(BIN)/pytest --capture no tests/system/check_kills.py

bench: .venv/installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	$(BIN)/python -m benchmarks.speed $(BENCH)

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "gibbscert needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
