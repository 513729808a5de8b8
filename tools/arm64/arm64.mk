# Building for arm64 on x86-64, and testing that in emulated guests.

ARM64 := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gctrace/arm64
ARM64_TOOLS := $(ARM64)/bookworm.ready $(ARM64)/compiler.ready
ARM64_BUILD := $(BUILD)/arm64
# The workloads' rules call gcc and its kin by name.
ARM64_MAKE = PATH="$(ARM64)/bin:$$PATH" $(MAKE) CC=gcc BUILD=$(ARM64_BUILD)

ARM64_GUESTS ?= 6.1 6.12-16k debian13
arm64_tests = $(patsubst %,tests/e2e/test_%.py,$(1))
ARM64_TESTS.6.1 := $(call arm64_tests,arm64 pauses old_recordings)
ARM64_TESTS.6.12-16k := $(call arm64_tests,allocators live faults ocaml census_ocaml)
ARM64_TESTS.debian13 := $(call arm64_tests,ocaml census_ocaml)

.PHONY: cross-arm64 workloads-arm64 test-vm-arm64

$(ARM64)/%.ready:
	tools/arm64/prepare $*

$(ARM64)/compiler.ready: | $(ARM64)/bookworm.ready

cross-arm64: $(ARM64_TOOLS) ## build gctrace and its sampler library for arm64, in build/arm64/
	+$(ARM64_MAKE) $(ARM64_BUILD)/gctrace $(ARM64_BUILD)/libgctrace.so

workloads-arm64: $(ARM64_TOOLS)
	+$(ARM64_MAKE) cross-workloads

test-vm-arm64: $(addprefix test-vm-arm64/,$(ARM64_GUESTS)) ## run the main tests on arm64, in QEMU

test-vm-arm64/%: cross-arm64 workloads-arm64 $(ARM64)/trixie.ready
	GCTRACE_BUILD=$(abspath $(ARM64_BUILD)) tools/arm64/in-guest arm64-$* \
		tools/arm64/test $(PYTEST_FLAGS) $(or $(ARM64_TESTS),$(ARM64_TESTS.$*))
