PYTHON ?= python3
CONDA ?= micromamba
DATA ?= datasets
RANKS ?= 2
WORKERS ?= 2
ARGS ?=

BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Tests and benchmarks start hundreds of processes, and each would parse the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo venv test test-hosts test-installs test-slurm soak lint data bench bench-speed bench-labels bench-numbers bench-finding bench-searches reproduce

# A whole campaign under mpirun, on the handwritten digits that scikit-learn ships.
demo: venv
	rm -rf demo && mkdir demo
	$(BIN)/python -c "import numpy, sklearn.datasets as sets; d = sets.load_digits(); numpy.savez('demo/digits.npz', X=d.data, y=d.target)"
	$(BIN)/mpirun -n $(RANKS) $(BIN)/autodal simulate demo/digits.npz -o demo/run.h5 --budget 100 --batch 20 --shards 4
	$(BIN)/autodal report demo/run.h5 -o demo/report.html

venv: .venv/installed

.venv/installed: setup.cfg
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

test: venv
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile $(addprefix --ignore tests/,hosts installs slurm) $(ARGS)

# Builds other environments: the oldest libraries that setup.cfg allows, Intel MPI and Open MPI 5.
test-installs: venv
	$(BIN)/pytest --numprocesses $(WORKERS) --dist loadfile tests/installs $(ARGS)

# Needs root; tests/hosts/with-hosts names the packages.
test-hosts: venv
	tests/hosts/with-hosts 4 1 $(BIN)/pytest tests/hosts $(ARGS)

# Needs root, and SLURM's programs; tests/slurm/with-slurm names the packages.
test-slurm: venv
	tests/slurm/with-slurm $(BIN)/pytest tests/slurm $(ARGS)

soak: venv
	SOAK=1 $(BIN)/pytest tests/faults/test_kills.py tests/parallel/test_team.py tests/learning/test_same_bits.py $(ARGS)

lint: venv
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy autodal_mpi

# The peers have environments of their own, as their requirements are not autodal's.
.venv-bench: benchmarks/requirements.txt
	$(PYTHON) -m venv $@
	$@/bin/python -m pip install --quiet --requirement $<
	touch $@

.venv-autosklearn: benchmarks/autosklearn-requirements.txt
	$(CONDA) create --yes --prefix ./$@ --channel conda-forge python=3.9 pip
	$@/bin/python -m pip install --quiet --requirement $<

data: venv .venv-bench
	.venv-bench/bin/python -m data all $(DATA) $(ARGS)

bench: bench-speed bench-labels bench-numbers bench-finding bench-searches

bench-speed: venv .venv-bench
	$(BIN)/python -m benchmarks.speed $(DATA) $(ARGS)

bench-labels: venv .venv-bench
	$(BIN)/python -m benchmarks.labels $(DATA)/pools $(ARGS)
	$(BIN)/python -m benchmarks.labels $(DATA)/fresh-pools $(ARGS)

bench-numbers: venv .venv-bench
	$(BIN)/python -m benchmarks.outcomes $(DATA)/numbers $(ARGS)
	$(BIN)/python -m benchmarks.goals $(ARGS)

bench-finding: venv .venv-bench
	$(BIN)/python -m benchmarks.finding $(DATA)/pools $(wildcard $(DATA)/text) $(ARGS)
	$(BIN)/python -m benchmarks.doubts $(DATA)/pools $(ARGS)

bench-searches: venv
	$(BIN)/python -m benchmarks.searches $(DATA)/pools $(ARGS)

reproduce: venv .venv-bench
	$(BIN)/python -m benchmarks.reproduce $(DATA) $(ARGS)

# Benchmarks that ran side by side would time each other.
.NOTPARALLEL:
