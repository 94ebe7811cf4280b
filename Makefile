# A thin front for CMakePresets.json and scripts/. docs/development.md explains each target.

JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
export CMAKE_BUILD_PARALLEL_LEVEL ?= $(JOBS)
export CTEST_PARALLEL_LEVEL ?= $(JOBS)

.PHONY: all demo test asan tsan fuzz bench deb wheel lint format clean
.NOTPARALLEL:

all:
	@scripts/setup build
	cmake --preset release --log-level=WARNING
	cmake --build --preset release

demo: all
	build/release/tidegate demo

build-%:
	@scripts/setup test
	cmake --preset $* --log-level=WARNING
	cmake --build --preset $*

test asan tsan: %: build-%
	ctest --preset $@
	@scripts/setup skipped

FUZZ_SECONDS ?= 60
fuzz:
	@scripts/setup fuzz
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	scripts/fuzz $(FUZZ_SECONDS) $(TARGETS)

bench:
	@scripts/setup bench
	cmake --preset bench --log-level=WARNING
	cmake --build --preset bench
	.cache/peers/bin/python bench/run.py $(SUITES) $(ARGS)

deb: all
	@scripts/setup deb
	cd build/release && cpack

WHEEL_PYTHON ?= 3.12
wheel_tools = .cache/wheel-$(WHEEL_PYTHON)/bin
wheel:
	@scripts/setup wheel $(WHEEL_PYTHON)
	rm -rf build/wheel/out
	$(wheel_tools)/python -m pip wheel . --verbose --no-index --no-build-isolation --no-deps \
	  --config-settings build-dir=build/wheel/cmake --wheel-dir build/wheel/out/plain
	$(wheel_tools)/python scripts/bundle_wheel.py build/wheel/out/plain/*.whl build/wheel/out
	$(wheel_tools)/python -m pytest tests/e2e/on_request_wheel.py --noconftest
	mkdir -p dist && cp -v build/wheel/out/*.whl dist/

lint:
	@scripts/setup lint
	@scripts/lint

format:
	@scripts/setup lint
	@scripts/lint --fix

clean:
	rm -rf build dist
