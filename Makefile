# Everything is installed into .venv, so nothing here needs root.
PYTHON ?= python3
VENV := .venv
PIP := $(VENV)/bin/python -m pip --quiet
SOURCES := $(wildcard ext/*.pyx ext/*.pxd ext/*/*.pxi) isa/table.py isa/constants.py
ACTIVATED = PATH="$(CURDIR)/$(VENV)/bin:$$PATH"
# Open MPI refuses to start more ranks than cores, or to run as root, unless it is told to.
OPEN_MPI := OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
	OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
PYTEST := OPENBLAS_NUM_THREADS=1 $(VENV)/bin/pytest --numprocesses auto
WITH_RANKS := cluster or (not slow and (mpirun or rank))
TYPED := build/typed
# A whole copy of the package. Python is not built for the sanitizer, whose library must come first.
CHECKED := build/checked
SANITIZED := PYTHONSAFEPATH=1 PYTHONPATH="$(CURDIR)/$(CHECKED):$(CURDIR)/tests" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)"

.PHONY: demo build test test-slow test-open-mpi mpich test-checked checked fuzz lint bench check-packaging clean

demo: build $(VENV)/mpi.done
	@$(OPEN_MPI) $(ACTIVATED) mpirun -n 2 neuromachine run mlp --topology torus:4x4

# Where Python may not keep bytecode, every command would compile the sources again.
build: $(VENV)/neuromachine.done
	@$(VENV)/bin/python -m compileall -q neuromachine isa programs

test: build $(VENV)/mpi.done $(VENV)/group-test.done
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: build $(VENV)/mpi.done $(VENV)/group-test.done
	$(PYTEST) -m slow $(ARGS)

# Runs the tests that start ranks under Debian's Open MPI, even if the environment has MPICH.
test-open-mpi: build $(VENV)/group-test.done
	MPIRUN=mpirun.openmpi MPI4PY_LIBMPI=libmpi.so.40 $(PYTEST) \
		tests/cluster tests/cli/test_under_mpirun.py tests/simulation tests/sweeps \
		-k "$(WITH_RANKS)" $(ARGS)

# From here on, the environment uses PyPI's MPICH in place of the site's MPI.
mpich: $(VENV)/pip.done
	$(PIP) install mpich

checked: $(VENV)/group-build.done
	NEUROMACHINE_CHECKED=1 $(VENV)/bin/python setup.py --quiet build --build-lib $(CHECKED) \
		--build-temp $(CHECKED)-objects

test-checked: build checked $(VENV)/mpi.done $(VENV)/group-test.done
	$(SANITIZED) NEUROMACHINE_CHECKED=1 $(PYTEST) --capture sys -m "not slow" \
		tests/test_limits.py tests/ext tests/simulation tests/recording tests/faults/test_routes.py tests/fuzz $(ARGS)

fuzz: build checked
	$(SANITIZED) OPENBLAS_NUM_THREADS=1 $(VENV)/bin/python -m fuzz $(ARGS)

# mypy follows folders, so the sources are first laid out as they are installed.
lint: build $(VENV)/group-lint.done
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(ACTIVATED) cython-lint $(filter ext/%,$(SOURCES))
	rm -rf $(TYPED) && mkdir -p $(TYPED)
	cp -R neuromachine $(TYPED) && cp -R ext isa programs $(TYPED)/neuromachine
	cd $(TYPED) && ../../$(VENV)/bin/mypy --config-file ../../pyproject.toml \
		--cache-dir ../../.mypy_cache --package neuromachine

bench: build $(VENV)/mpi.done $(VENV)/group-test.done
	$(OPEN_MPI) $(ACTIVATED) python benchmarks/run.py $(ARGS)

check-packaging: $(VENV)/group-package.done
	.ci/check-packaging $(VENV)/bin/python

clean:
	rm -rf $(VENV) build ext/*.so *.egg-info

$(VENV)/pip.done:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install "pip>=25.1"
	@touch $@

$(VENV)/group-%.done: pyproject.toml $(VENV)/pip.done
	$(PIP) install --group $*
	@touch $@

# A site's own MPI wins. Where there is none, PyPI's serves.
$(VENV)/mpi.done: $(VENV)/pip.done
	command -v mpirun > /dev/null || $(PIP) install mpich
	@touch $@

# After a change to the sources alone, only the modules that it touches are compiled again.
$(VENV)/neuromachine.done: $(VENV)/group-build.done setup.py $(SOURCES)
	@echo "Compiling the simulator; this takes a few minutes at most."
	$(if $(filter-out $(SOURCES),$?), \
		$(PIP) install --no-build-isolation --editable ., \
		$(VENV)/bin/python setup.py --quiet build_ext --inplace)
	@touch $@
