# Building for arm64 on x86-64, and testing that in an emulated guest.

ARM64 := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/gctrace/arm64
ARM64_BUILD := $(BUILD)/arm64
# The workloads' rules call gcc and its kin by name.
ARM64_MAKE = PATH="$(ARM64)/bin:$$PATH" $(MAKE) CC=gcc BUILD=$(ARM64_BUILD)
ARM64_GUESTS ?= arm64-6.1 arm64-6.12-16k arm64-debian13

.PHONY: cross-arm64 workloads-arm64 test-vm-arm64

$(ARM64)/%.ready:
	tools/arm64/prepare $*

$(ARM64)/compiler.ready: | $(ARM64)/bookworm.ready

cross-arm64: $(ARM64)/bookworm.ready $(ARM64)/compiler.ready ## build gctrace and its sampler library for arm64, in build/arm64/
	+$(ARM64_MAKE) $(ARM64_BUILD)/gctrace $(ARM64_BUILD)/libgctrace.so

workloads-arm64: $(ARM64)/bookworm.ready $(ARM64)/compiler.ready
	+$(ARM64_MAKE) cross-workloads

test-vm-arm64: cross-arm64 workloads-arm64 $(ARM64)/trixie.ready ## run the tests of what arm64 supports, in emulated guests
	for guest in $(ARM64_GUESTS); do \
		GCTRACE_BUILD=$(abspath $(ARM64_BUILD)) tools/arm64/in-guest $$guest \
			tools/arm64/test $(PYTEST_FLAGS) || exit; \
	done
