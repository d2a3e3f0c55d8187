PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
TEMPLATE ?= jets
LOWEST := .venv-lowest
CONDA ?= .venv-conda
RELEASED := .venv-released
RELEASED_COMMIT := 46a5e92

# Libraries' own threads would only compete with the workers.
export OMP_NUM_THREADS := 1
export OPENBLAS_NUM_THREADS := 1
# Without cached bytecode, every process of a test or benchmark would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo docs test test-lowest test-slurm test-slurm-venv test-slurm-conda lint bench soak

demo: $(VENV)/installed
	test -e demo/study.yaml || $(BIN)/scan init $(TEMPLATE) demo
	$(BIN)/scan submit demo/study.yaml
	$(BIN)/scan report demo/study.yaml --output demo/report

# Any warning, such as a broken link or a page that the README does not list, fails the build.
docs: $(VENV)/installed
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs \
		--doctree-dir build/doctrees . build/site

# One process more than there are cores makes use of the time in which tests wait.
test: $(VENV)/installed
	$(BIN)/pytest --numprocesses $$(($$(getconf _NPROCESSORS_ONLN) + 1)) --maxprocesses 8 --dist worksteal

# Every dependency at its declared floor, in a fresh environment. Give the oldest supported Python.
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	$(LOWEST)/bin/python -m pip install --quiet uv pytest
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct \
		--only-binary pythia8mc --editable '.[jets]'
	SCAN_LOWEST=1 $(LOWEST)/bin/pytest -W ignore::DeprecationWarning tests/test_dependencies.py

# Start these as root; the tests themselves run as a user who is not. Most of their time is waiting.
ON_SLURM = -m pytest -p no:cacheprovider -p no:hypothesispytest --numprocesses 5 \
	--maxschedchunk 1 tests/pipeline/test_slurm.py
test-slurm:
	$(MAKE) --jobs 2 --output-sync=target test-slurm-venv test-slurm-conda

test-slurm-venv: $(VENV)/installed
	deploy/test-slurm.sh run $(BIN)/python $(ON_SLURM) -m slurm

test-slurm-conda: $(CONDA)/installed
	deploy/test-slurm.sh run $(CONDA)/bin/python $(ON_SLURM) tests/cluster/test_tls.py -m ''

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY="grid.py waiting.py" picks some of them.
bench: $(VENV)/installed $(RELEASED)/installed
	$(BIN)/python -m pip install --quiet --only-binary pythia8mc --editable '.[peers]'
	$(BIN)/python benchmarks/all.py $(RELEASED)/bin/python $(RELEASED)/source $(ONLY)

soak: $(VENV)/installed
	$(BIN)/pytest -s -m soak tests/pipeline/test_soak.py

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --only-binary pythia8mc --editable '.[dev,docs,jets]'
	touch $@

# Release 0.1.0, which the benchmarks run beside this version.
$(RELEASED)/installed:
	$(PYTHON) -m venv --clear $(RELEASED)
	git archive --prefix source/ $(RELEASED_COMMIT) | tar -x -C $(RELEASED)
	$(RELEASED)/bin/python -m pip install --quiet --only-binary pythia8mc '$(RELEASED)/source[jets]'
	touch $@

# conda-forge's Python, which most clusters' users have, comes with a newer OpenSSL than Debian's.
$(CONDA)/installed: pyproject.toml
	micromamba create --quiet --yes --always-copy --prefix $(abspath $(CONDA)) \
		--override-channels --channel conda-forge python=3.13 pip
	$(CONDA)/bin/python -m pip install --quiet --no-compile --root-user-action ignore \
		--editable . psutil pytest pytest-xdist
	touch $@
