PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PACKAGE_SOURCES := pyproject.toml tf_ops/CMakeLists.txt $(wildcard tf_ops/kernels/* tf_ops/bindings/*)
OP_TESTS := $(addprefix tests/ops/test_,sampling.py neighbors.py directions.py grouping.py cells.py fused.py bfloat16.py bad_arguments.py)
BENCHMARKS ?= geometry networks precision pipeline default_network labeling files own_data surveys serving interfaces export_profile
OPEN3D_PYTHON ?= build/open3d/bin/python
RUN ?= runs/$@
BUILD_FLAGS := --config-settings=build-dir=build/ops

.PHONY: demo test test-all lint docs notebooks bench modelnet10 modelnet40 wheel check-arm check-readers sanitize cuda cuda-check

demo: .venv/installed
	$(BIN)/pointasnl demo --log_dir runs/demo

test: .venv/with-test lint
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder -m "not slow"

test-all: .venv/with-test lint
	$(BIN)/pytest -n 2 --dist loadfile

# mypy must see data_prep/ and experiments/ under the names that they are installed with.
lint: .venv/with-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/pointasnl_tf
	ln -s $(addprefix ../../../,$(wildcard pointasnl_tf/*) data_prep experiments) build/typed/pointasnl_tf/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p pointasnl_tf

docs: .venv/with-docs
	$(BIN)/mkdocs build

# They run in build/notebooks, which keeps their outputs and an executed copy of each.
notebooks: .venv/with-notebooks
	rm -rf build/notebooks && mkdir -p build/notebooks && cp experiments/notebooks/*.ipynb build/notebooks
	PATH="$(CURDIR)/$(BIN):$$PATH" jupyter-execute --inplace build/notebooks/*.ipynb

bench: .venv/with-bench
	for name in $(BENCHMARKS); do $(BIN)/python -m pointasnl_tf.experiments.benchmarks.$$name && echo || exit 1; done

# Trains the paper's classifier on the download in DATA, and scores it. FLAGS can pick an ablation.
modelnet10 modelnet40: SOURCE = --dataset $@ --data "$(or $(DATA),$(error Name the download, as in make $@ DATA=folder))"
modelnet10 modelnet40: .venv/installed
	$(BIN)/pointasnl train --preset modelnet_start $(SOURCE) --log_dir "$(RUN)/start" $(FLAGS)
	$(BIN)/pointasnl train --preset modelnet_finish $(SOURCE) --log_dir "$(RUN)" --pretrained "$(RUN)/start" $(FLAGS)
	$(BIN)/pointasnl evaluate --preset modelnet_finish $(SOURCE) --model_path "$(RUN)" --dump_dir "$(RUN)/scores"

# For this machine's glibc and newer ones. cibuildwheel builds for older ones.
wheel: .venv/with-wheel
	rm -rf build/wheel dist && $(BIN)/pip wheel --quiet --no-deps --wheel-dir build/wheel .
	PATH="$(CURDIR)/$(BIN):$$PATH" auditwheel repair --wheel-dir dist build/wheel/*.whl

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
check-arm: .venv/with-test
	cmake -S tf_ops -B build/arm -DCMAKE_BUILD_TYPE=Release -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
	  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
	cmake --build build/arm --parallel 2 --target all replay
	$(BIN)/pytest -q tests/ops/check_arm.py

# Needs `pdal` on the PATH, and the real sample files in POINTASNL_TEST_DATA.
check-readers: .venv/with-test $(OPEN3D_PYTHON)
	OPEN3D_PYTHON=$(OPEN3D_PYTHON) $(BIN)/pytest -n 2 tests/clouds/check_other_readers.py

build/open3d/bin/python:
	$(PYTHON) -m venv build/open3d && $@ -m pip install --quiet open3d

# The kernels' tests under AddressSanitizer and UBSan, for each instruction set. Python itself leaks, so leaks are off.
sanitize: .venv/with-test
	cmake -S tf_ops -B build/sanitize -DPOINTASNL_SANITIZE=ON
	cmake --build build/sanitize --parallel 2
	for set in baseline avx2 avx512; do \
	  POINTASNL_LIBRARY_DIR=build/sanitize POINTASNL_INSTRUCTION_SET=$$set TF_NUM_INTRAOP_THREADS=3 \
	  ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	  LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	  $(BIN)/pytest -q --capture=sys -k "not portable and not too_large" $(OP_TESTS) || exit 1; done

cuda: .venv/installed
	cmake -S tf_ops/cuda -B build/cuda -DPYTHON="$(CURDIR)/$(BIN)/python"
	cmake --build build/cuda --parallel 2 --target bindings
	cmake --install build/cuda --prefix pointasnl_tf/ops

# Needs a GPU, and neither Python nor TensorFlow.
cuda-check:
	cmake -S tf_ops/cuda -B build/cuda-check
	cmake --build build/cuda-check --parallel 2
	build/cuda-check/check
	for tool in memcheck racecheck synccheck; do \
	  compute-sanitizer --error-exitcode 1 --tool $$tool build/cuda-check/check quick || exit 1; done

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: $(PACKAGE_SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet $(BUILD_FLAGS) --editable .
	touch $@

.venv/with-%: $(PACKAGE_SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet $(BUILD_FLAGS) --editable ".[$*]"
	touch .venv/installed $@
