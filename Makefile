PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
EXTRAS := bio,compare,dask,lab,dev
# Between them, these run every kernel of the CPU, on ordinary and on odd inputs.
KERNEL_TESTS := tests/runtime/test_simd.py tests/graph tests/layout tests/quality \
	$(patsubst %,tests/estimators/test_%.py,hard_data maps new_points odd_inputs parametric)

.PHONY: demo test bounds lint wheel bench

demo: $(VENV)/.installed
	$(BIN)/tsnekit demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest

# numba's cache does not tell kernels with checks from those without, so these get a new one.
bounds: $(VENV)/.installed-dev
	rm -rf $(VENV)/checked-kernels
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(abspath $(VENV))/checked-kernels $(BIN)/python -m pytest $(KERNEL_TESTS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The wheel is built from the sdist, so a file that either one lacks shows.
wheel: $(VENV)/.installed-dev
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/python .ci/check_install.py dist/*.whl

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks $(ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(VENV)/pyvenv.cfg
	$(BIN)/python -m pip install --quiet --editable ".[$(EXTRAS)]"
	touch $@ $(VENV)/.installed
