# `make test` and `make demo` set up all that they need, in .venv.

# The first that is new enough: macOS's own python3 is not.
PYTHON ?= $(shell for p in python3 python3.15 python3.14 python3.13 python3.12 python3.11 python3.10; \
  do $$p -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# Most of what is installed is never imported, so none of it is compiled in advance.
PIP_INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile
NATIVE := $(shell find CMakeLists.txt build_backend cmake kernels mlx_scatter64 python/src \
  -type f ! -name '*.pyc')
RELEASES := python/mlx_scatter64/_core/releases.py
NANOBIND := build_backend/nanobind_abi.py
# Where build_backend/extension.py runs CMake.
CPU_BUILD = build/$(shell $(BIN)/python -c 'import sysconfig, mlx.core as mx; \
  print(sysconfig.get_config_var("SOABI"), mx.__version__, sep="-")')
# The build runs the cmake in .venv.
export PATH := $(CURDIR)/$(BIN):$(PATH)
# The tests start Python often, and without bytecode Keras takes seconds to import.
unexport PYTHONDONTWRITEBYTECODE

ifeq ($(shell uname -s),Darwin)
  ON_GPU := $(BIN)/python
  GPU_BUILD := .venv/built
else
  ON_GPU := $(BIN)/python -m metalsim
  SIMULATOR := simulator
  GPU_BUILD := simulator
endif

.PHONY: setup simulator test test-quick demo graph-demo sharded-demo cpp-demo bench torch-scatter
.PHONY: lint format clean packages versions mutants m1-setup m1 macos-link sanitize

setup: .venv/installed $(SIMULATOR)

$(BIN)/python:
	$(or $(PYTHON),$(error Python 3.10 or later is needed: install it, or pass PYTHON=<path>)) -m venv .venv

# All that the demos need: the newest MLX, NumPy and the tools of the build.
.venv/tools: $(RELEASES) $(NANOBIND) tools/metalsim/pyproject.toml | $(BIN)/python
	@echo "Installing MLX and the build tools in .venv"
	@set -f; $(PIP_INSTALL) $$($(BIN)/python -I $(RELEASES)) \
	  $$($(BIN)/python -I $(NANOBIND)) 'cmake>=3.25' 'numpy>=2' 'setuptools>=77' \
	  $(if $(SIMULATOR),--editable tools/metalsim)
	@touch $@

.venv/built: .venv/tools setup.py $(NATIVE)
	@MAKEFLAGS=--no-print-directory $(BIN)/python setup.py --quiet build_ext --inplace
	@touch $@

# The package, and all that the tests need.
.venv/installed: pyproject.toml | .venv/built
	$(PIP_INSTALL) --no-build-isolation --editable '.[dev]'
	@touch $@

simulator: .venv/built
	@$(BIN)/python -m metalsim.build -DREUSE_OBJECTS="$(CURDIR)/$(CPU_BUILD)"

# One worker for each core, up to four, as a few tests take gigabytes.
PYTEST := $(BIN)/python -m pytest -n auto --maxprocesses 4 --dist worksteal

# On Linux, the simulator tests the GPU, and the build that users install tests the CPU.
test: setup
ifdef SIMULATOR
	$(PYTEST) --no-cpu-stream
	$(PYTEST) --no-simulator
else
	$(PYTEST)
endif

# A few cases of every public function, on both streams.
test-quick: setup
	$(PYTEST) --quick

# Through the environment, so that the shell never parses the folder's name.
override DIR := $(value DIR)
export DIR
demo: $(GPU_BUILD)
	@PYTHONPATH=python $(ON_GPU) examples/directory_stats.py -- $${DIR:+"$$DIR"}

graph-demo: $(GPU_BUILD)
	@PYTHONPATH=python $(ON_GPU) examples/graph_attention.py

sharded-demo: $(GPU_BUILD)
	@$(BIN)/mlx.launch -n 4 -- env PYTHONPATH=python $(ON_GPU) examples/sharded_counters.py

# The package's build has compiled the library already.
cpp-demo: .venv/built
	@cmake --build $(CPU_BUILD) --target totals
	@$(CPU_BUILD)/totals

.venv/peers: pyproject.toml | .venv/installed
	$(PIP_INSTALL) --no-build-isolation --editable '.[dev,bench]'
	@touch $@

# It is built from source against the installed PyTorch, which takes several minutes.
.venv/torch_scatter: | .venv/installed
	$(PIP_INSTALL) wheel
	$(PIP_INSTALL) --no-build-isolation torch_scatter==2.1.2
	@touch $@

torch-scatter: setup .venv/torch_scatter
	$(ON_GPU) -m pytest tools/verify/test_real_torch_scatter.py

RECORD := $(BIN)/python benchmarks/record.py

bench: setup .venv/peers .venv/torch_scatter
	$(RECORD) bench cpu_peers cpu_everyday cpu_ops cpu_costs cpu_keys cpu_sorts cpu_tables \
	  cpu_graphs cpu_fused cpu_dtypes cpu_float_sums across_ranks patch_cost keras_cost
ifdef SIMULATOR
	$(RECORD) bench gpu_counts gpu_sums gpu_ordered gpu_graphs gpu_key_tables \
	  --python '$(ON_GPU)'
else
	$(BIN)/python -m mlx_scatter64 bench
endif

packages: .venv/installed
	$(BIN)/python -m pytest tools/verify/test_packages.py

# VERSIONS="0.31.1 latest" names the releases of MLX. SUITE=whole runs every test.
versions: | $(BIN)/python
	@$(BIN)/python tools/verify/versions.py $(if $(filter whole,$(SUITE)),--whole) $(VERSIONS)

ifdef SIMULATOR
mutants: .venv/installed
	@$(BIN)/python tools/verify/mutants.py

m1-setup: setup
	@$(BIN)/python -m metalsim.m1.unpack

# BASE=<commit> prints that commit's counts beside today's, and records nothing.
m1: m1-setup
	$(BIN)/python -m pytest --m1 -k 'not cpu' \
	  tests/simulator/test_m1.py tests/kernels/test_kernels.py \
	  tests/kernels/test_paths.py tests/kernels/test_fixed_point.py \
	  tests/kernels/test_runs.py tests/kernels/test_float_sum.py tests/kernels/test_sort.py \
	  tests/ops/test_fused_segments.py tests/ops/test_grouped.py tests/ops/test_key_table.py \
	  tests/ops/test_argsort.py tests/ops/test_repeat.py
	$(if $(BASE),$(ON_GPU) --m1 benchmarks/m1_counts.py --base '$(BASE)', \
	  $(RECORD) m1 m1_counts m1_segments gpu_keys gpu_sorts gpu_key_tables \
	    --python '$(ON_GPU) --m1')

# MLX=oldest or MLX=newest links against only that release.
macos-link: .venv/installed
	$(BIN)/python -m pytest tools/verify/test_macos_build.py -k '$(MLX)'

sanitize: .venv/installed
	$(BIN)/python -m pytest -rP tools/verify/test_sanitizers.py
else
mutants m1-setup m1 macos-link sanitize:
	$(error make $@ runs on Linux. On a Mac, run make test)
endif

CLANG_FORMATTED = $(shell find examples kernels mlx_scatter64 python/src tools -type f \
  \( -name '*.cpp' -o -name '*.h' -o -name '*.hpp' -o -name '*.metal' \
  -o -name 'metal_*' \))

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python tools/verify/check_stub.py
	$(BIN)/python tools/verify/mutants.py --check
	@$(BIN)/clang-format --dry-run --Werror $(CLANG_FORMATTED)

format: .venv/installed
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	@$(BIN)/clang-format -i $(CLANG_FORMATTED)

clean:
	rm -rf .venv build dist python/*.egg-info tools/metalsim/*.egg-info python/mlx_scatter64/_builds
