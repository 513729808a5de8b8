# The benchmarks and the lints.

bench: all workloads ## measure overhead, as root; PARTS="jq redis" picks some
	GCTRACE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests:tools $(PYTHON) -m bench \
		$(if $(BENCH_SECONDS),--seconds $(BENCH_SECONDS)) $(PARTS)

include tools/bench/calibrate/calibrate.mk

soak: all workloads ## run the agent over a churn of runtimes, as root; SOAK_MINUTES=20
	GCTRACE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests:tools $(PYTHON) -m bench.soak \
		$(if $(SOAK_MINUTES),--minutes $(SOAK_MINUTES))

C_FILES := $(shell find bpf include vmlinux user tests -name '*.[ch]' -o -name '*.cc')
SHELL_SCRIPTS := .ci/run tools/packages.sh tools/runtimes.sh tools/quickstart tools/test tools/package/manual \
	$(filter-out %.mk,$(wildcard tools/arm64/*)) tools/package/completion.bash tools/vm/run tools/vm/init $(wildcard tools/vm/guests/*)
BLACK := black --quiet --line-length 100 tests tools
# One target a file, so that make -j runs them side by side. Headers come in through their users.
TIDY_TARGETS := $(addprefix tidy/,$(filter-out $(NOT_BUILT),$(filter %.c %.cc,$(C_FILES))))

.PHONY: soak lint-layers lint-format lint-shell lint-python lint-js format-python $(TIDY_TARGETS)

lint: lint-layers lint-format lint-shell lint-python lint-js $(TIDY_TARGETS) ## check all code and its format

lint-layers:
	$(PYTHON) tools/layers.py

lint-format:
	clang-format --dry-run --Werror $(C_FILES)
	$(BLACK) --check --diff

lint-shell:
	shellcheck $(SHELL_SCRIPTS)

lint-python:
	$(PYTHON) -m pyflakes tests tools
	$(PYTHON) -m mypy --strict --cache-dir $(BUILD)/mypy tests/harness tools/bench tools/layers.py \
		tests/fuzz/seeds.py

# Debian's eslint finds its modules by itself only under Debian's own node. The page's modules are
# checked joined too, which shows a name that two of them define.
lint-js: $(PAGE)/bundle.js
	NODE_PATH=/usr/share/nodejs eslint --format unix user/report
	node --check --input-type=module <$<

tidy/%.c: TIDY_FLAGS = $(PROJECT_FLAGS)
tidy/%.bpf.c: TIDY_FLAGS = $(BPF_FLAGS)
tidy/user/preload/injected/%.c: TIDY_FLAGS = $(PROJECT_FLAGS) -DINJECTED
tidy/%.cc: TIDY_FLAGS = -std=c++17
$(TIDY_TARGETS): tidy/%: | $(SKELETONS) $(PROTOBUF).h $(EMBEDDED)
	clang-tidy --quiet $* -- $(TIDY_FLAGS) -fno-caret-diagnostics

format: format-python

format-python:
	$(BLACK)
