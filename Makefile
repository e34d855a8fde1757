PYTHON ?= python3
CORES ?= all
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
TESTS ?= tests

.PHONY: demo test test-quick lint docs schema test-versions test-conda test-cluster test-kills bench

demo: .venv/installed
	$(BIN)/snakemake --cores $(CORES) --quiet rules --config run=digits

test: .venv/installed
	$(BIN)/python -m compileall -q gibbscert  # hundreds of jobs import it
	$(BIN)/pytest --numprocesses 2 --dist loadfile

test-quick: .venv/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m "not slow"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/snakefmt --check Snakefile workflow
	$(BIN)/snakemake --lint

docs: .venv/installed
	$(BIN)/sphinx-build --quiet --fresh-env -W --keep-going docs docs/_build

schema: .venv/installed
	$(BIN)/python -m gibbscert.config.json_schema > workflow/schemas/config.schema.yaml

# The floors of pyproject.toml on Python 3.11, and the newest releases on 3.12 and 3.13.
test-versions: test-on-3.11_lowest-direct test-on-3.12_highest test-on-3.13_highest

test-on-%: .venv/installed
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(word 1,$(subst _, ,$*)) .venvs/$*
	$(BIN)/uv pip install --quiet --python .venvs/$* --resolution $(word 2,$(subst _, ,$*)) \
		--upgrade --editable '.[test]'
	.venvs/$*/bin/python -m pytest --numprocesses 2 --dist loadfile $(TESTS)

# These three need more than `make test` may assume; docs/how-to/clusters-and-gpus.md says what.
test-conda: .venv/installed
	$(BIN)/pytest tests/system/check_conda.py

test-cluster: .venv/installed
	$(INSTALL) '.[slurm]'
	$(BIN)/pytest tests/system/check_slurm.py

test-kills: .venv/installed
	$(BIN)/pytest --capture no tests/system/check_kills.py

bench: .venv/installed
	$(INSTALL) '.[bench]'
	$(BIN)/python -m benchmarks.speed $(BENCH)

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "gibbscert needs Python 3.11 or later: make PYTHON=python3.11")'
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(INSTALL) '.[dev]' --no-compile
	@# pip would compile on one core, and the packages' tests too. Like it, skip files that fail.
	$(BIN)/python -m compileall -qq -j0 -x '/tests/' .venv/lib || true
	touch $@
