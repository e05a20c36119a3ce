PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
LIBRARIES := $(wildcard libraries/*)
PACKAGES := $(LIBRARIES) $(wildcard plugins/*)
PROJECTS := pyproject.toml hatch_build.py constraints.txt $(PACKAGES:%=%/pyproject.toml)
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: demo test test-fast test-long test-all lint dist compat clients tasks check-gpu bench platforms docs coverage

# One cache of compiled kernels for the checkout and for the installs that the tests make.
test test-fast test-long coverage compat: export NUMBA_CACHE_DIR := $(CURDIR)/.venv/kernels

demo: .venv/.demo
	mkdir -p out
	$(BIN)/envcore run pusht/PushT-v0 --policy envcore_pusht:planner --policy-option max_speed=20 \
		--option legacy=true --option terminate_on_success=true --seed 100000 --video out/pusht.gif

# Bytecode first: the tests start hundreds of processes, which may be told to write none.
test: lint docs
	$(BIN)/python -m compileall -q core/src $(PACKAGES:%=%/src)
	$(PYTEST) -m "not long"

test-long: .venv/.dev
	$(PYTEST) --dist load --maxschedchunk 1 -m long

test-all: test test-long tasks

test-fast: .venv/.dev
	$(PYTEST) -m "not slow and not long"

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Into out/site. A broken link or reference is a warning, and so fails it.
docs: .venv/.dev
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs out/site

coverage: .venv/.dev
	$(PYTEST) -m "not long" --cov --cov-report=
	for package in core $(PACKAGES); do \
		printf '%-24s %s%%\n' $$package $$($(BIN)/coverage report --include="$$package/*" --format=total); \
	done

dist: .venv/.tools
	rm -rf dist
	for project in . $(PACKAGES) integrations/*; do \
		ENVCORE_PIN_EXTRAS=1 $(BIN)/python -m build --no-isolation --outdir dist $$project || exit 1; \
	done

compat: dist .venv/.dev
	$(if $(SESSIONS),,$(BIN)/pytest --numprocesses 2 tests/installed)
	$(BIN)/nox --parallel 2 $(if $(SESSIONS),--sessions $(SESSIONS))

clients: dist
	$(BIN)/nox $(if $(SESSIONS),--sessions $(SESSIONS),--tags clients)

# With XLA's own settings, as users have them: the other tests compile in a quicker way.
tasks: .venv/.dev
	XLA_FLAGS= $(BIN)/pytest --numprocesses 2 tests/tasks

platforms: dist
	for platform in $(or $(PLATFORMS),windows arm); do tests/platforms/$$platform.sh || exit 1; done

check-gpu: .venv/.dev
	$(BIN)/python benchmarks/device_check.py

bench: .venv/.bench
	$(BIN)/python $(if $(REVISION),benchmarks/revision_speed.py $(REVISION),benchmarks/run.py) $(SUITES)

.venv/.tools: constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) build hatchling editables nox uv
	touch $@

.venv/.demo: .venv/.tools $(PROJECTS)
	$(PIP) --no-build-isolation --editable . $(LIBRARIES:%=--editable %) --editable 'plugins/pusht[full]' av
	touch $@

# gym-pusht asks for the OpenCV build with windows, which would overwrite the headless one.
.venv/.dev: .venv/.demo requirements-dev.txt
	$(PIP) --no-build-isolation --requirement requirements-dev.txt --editable . $(PACKAGES:%=--editable %)
	$(PIP) --no-deps gym-pusht
	touch $@

.venv/.bench: .venv/.dev
	$(PIP) envpool==1.2.5
	touch $@
