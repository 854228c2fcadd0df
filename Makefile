PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

.PHONY: demo test lint docs bench

demo: $(VENV)/.package
	$(BIN)/fitline demo

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning fails the build. The site opens at build/docs/index.html.
docs: $(VENV)/.dev
	rm -rf build/docs docs/reference/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/docs

# The peers get an environment of their own. ARGS names jobs: make bench ARGS="ols --wide"
bench: .venv-bench/.peers .venv-adelie/.peers
	.venv-bench/bin/python -m benchmarks $(ARGS)

$(VENV)/.package: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) -e .
	touch $@

$(VENV)/.dev: $(VENV)/.package
	$(INSTALL) -e ".[dev]"
	touch $@

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install --quiet -e ".[cluster]" -r benchmarks/requirements.txt
	touch $@

# adelie needs NumPy 1. Where it does not install, the benchmarks go on without it.
.venv-adelie/.peers:
	$(PYTHON) -m venv .venv-adelie
	-.venv-adelie/bin/python -m pip install --quiet adelie==1.1.52
	touch $@
