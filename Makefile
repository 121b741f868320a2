PREFIX ?= /usr
PYTHON ?= /usr/bin/python3
DESTDIR ?=

# For development. The venv is made with the python3 on the PATH.
VENV ?= .venv
BIN := $(VENV)/bin
CLI := PYTHONPATH=lib $(PYTHON) -B -m condor_hooks
WHERE := --prefix '$(PREFIX)' $(if $(DESTDIR),--destdir '$(DESTDIR)')

.PHONY: help install uninstall demo demo-pool test test-unit test-pool test-vm test-docker test-lts generated mutants lint bench matrix soak fuzz wheel deb rpm clean

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 12

install: ## install under PREFIX (also DESTDIR, PYTHON, HALF=worker); needs no pip and enables nothing
	$(CLI) install $(WHERE) --python '$(PYTHON)' $(if $(HALF),--half '$(HALF)')

uninstall: ## disable every snippet and remove the files
	$(CLI) uninstall $(WHERE)

demo: $(VENV)/.dev ## the probe and the meter on this machine; needs no root and no HTCondor
	@PYTHONPATH=lib $(BIN)/python docs/examples/demo.py

demo-pool: ## install, submit, condor_q and condor_history on throwaway real pools; needs root
	@tests/sandbox/prepare
	@suites=$$(tests/sandbox/suites) && for suite in $$suites; do \
	  tests/sandbox/in-pool $$suite bash docs/examples/demo-pool.sh || exit; done

test: test-unit test-pool ## the unit tests, and as root on Debian or Ubuntu the real-pool tests

test-unit: $(VENV)/.dev ## the unit tests alone
	$(BIN)/python -m pytest -q -n 3

test-pool:
	@tests/sandbox/run-tests pool

test-vm: ## the tests that need real cgroups, in an emulated machine; needs root
	@tests/sandbox/run-tests vm

test-docker: ## jobs in real Docker, in an emulated machine; needs root
	@tests/sandbox/run-tests docker

test-lts: ## the snippets and commands against the LTS lines' tools and bindings; needs micromamba
	@tests/sandbox/run-lts

generated: $(VENV)/.dev ## rewrite the snippets' arguments and the docs' tables from their declarations
	PYTHONPATH=lib $(BIN)/python tests/generate.py

lint: $(VENV)/.lint ## ruff, mypy and shellcheck
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/shellcheck $$(grep -rlE '^#!.*/bin/(ba)?sh' .ci docs/examples hooks lib packaging tests/sandbox tests/run-mutants)

bench: ## measure cost and speed against their targets; BENCH="report group" runs some; needs root
	@tests/sandbox/run-benchmarks $(BENCH)

matrix: ## the whole lifecycle matrix, without cgroups and with; SUITES names your own HTCondor release folders; needs root
	@tests/sandbox/run-tests matrix

soak: matrix test-docker ## those, test-vm for each HTCondor on both cgroup versions, and 2,000 jobs with faults; needs root
	@ALL_PAIRS=true tests/sandbox/run-tests vm
	@tests/sandbox/run-tests soak

mutants: $(VENV)/.dev ## how many of SAMPLE small mistakes the unit tests catch, in the meter and in what judges
	$(BIN)/pip install -q mutmut
	MUTMUT=$(abspath $(BIN))/mutmut tests/run-mutants $(or $(SAMPLE),1000)

fuzz: $(VENV)/.dev ## fuzz the three readers with atheris, SECONDS each
	$(BIN)/pip install -q atheris
	for target in classads chirp group; do PYTHONPATH=lib:tests $(BIN)/python -m fuzz $$target $(or $(SECONDS),180) || exit; done

wheel: $(VENV)/.dev ## dist/condor_hooks-*.whl
	$(BIN)/python -m build --outdir dist .

deb: ## dist/*.deb: each half, and condor-hooks, which brings both
	packaging/make-deb

rpm: ## dist/*.rpm, likewise; needs rpmbuild
	packaging/make-rpm

clean:
	rm -rf build dist lib/*.egg-info .hypothesis .mypy_cache .ruff_cache

$(VENV)/.dev: requirements-dev.txt
	python3 -m venv $(VENV)
	$(BIN)/pip install -q -r requirements-dev.txt
	@touch $@

$(VENV)/.lint: requirements-lint.txt $(VENV)/.dev
	$(BIN)/pip install -q -r requirements-lint.txt
	@touch $@
