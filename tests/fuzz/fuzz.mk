# libFuzzer targets: tests/fuzz/fuzz_NAME.c is the target NAME. docs/security.md lists them.

FUZZ := $(BUILD)/fuzz
FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(sort $(wildcard tests/fuzz/fuzz_*.c)))
FUZZ_SANITIZERS := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
FUZZ_LIMITS := -timeout=30 -rss_limit_mb=2048 -malloc_limit_mb=512
FUZZ_OBJECTS := $(filter-out %/main.o,$(OBJECTS:$(BUILD)/obj/%=$(FUZZ)/obj/%))

# The linker's flags for the WRAP() lines in the sources of these objects.
wraps = $(shell sed -n 's/^WRAP(\(.*\));/-Wl,--wrap=\1/p' \
	$(patsubst %.o,tests/fuzz/%.c,$(notdir $(foreach file,$(1),$(if $(findstring tests/fuzz/,$(file)),$(file))))))

.PHONY: fuzz fuzzers

fuzzers: $(FUZZ_TARGETS:%=$(FUZZ)/bin/%) $(FUZZ)/capture

fuzz: fuzzers $(FUZZ)/seeds ## fuzz each parser for FUZZ_SECONDS, as root; FUZZ_TARGETS="elf proc" picks some
	@cd $(FUZZ) && status=0 && for name in $(FUZZ_TARGETS); do \
		mkdir -p corpus/$$name seeds/$$name found; \
		if bin/$$name $(FUZZ_LIMITS) -max_total_time=$(FUZZ_SECONDS) \
			-artifact_prefix=found/$$name- corpus/$$name seeds/$$name 2>$$name.log; \
		then echo "$$name: $$(tail -1 $$name.log)"; \
		else echo "$$name: FAILED; see $(FUZZ)/$$name.log"; status=1; fi; \
	done; exit $$status

$(FUZZ)/seeds: tests/fuzz/seeds.py | $(FUZZ)/capture all workloads
	GCTRACE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) $<

$(FUZZ)/capture: $(BUILD)/obj/tests/fuzz/capture.o $(OBJECTS) $(READERS) $(PROTOBUF).o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $(call wraps,$^) -o $@ $^ $(LIBS)

$(addprefix $(FUZZ)/bin/,census plan stacks): $(FUZZ)/obj/tests/fuzz/damage.o $(FUZZ)/obj/tests/fuzz/scene.o

$(FUZZ)/bin/%: $(FUZZ)/obj/tests/fuzz/fuzz_%.o $(FUZZ)/libgctrace.a
	@mkdir -p $(@D)
	$(CLANG) $(FUZZ_SANITIZERS) -fsanitize=fuzzer $(call wraps,$^) -o $@ \
		$(filter %.o,$^) $(filter %.a,$^) $(LIBS)

FUZZ_COVERAGE = -fsanitize=fuzzer-no-link
$(FUZZ)/obj/tests/%.o: FUZZ_COVERAGE =
# These loop over whole heaps and files, where tracing each comparison would take most of the time.
$(addprefix $(FUZZ)/obj/user/,census/%.o walk/%.o runtime/%.o util/hashmap.o util/search.o \
	target/symbol_table.o arch/%/references.o): FUZZ_COVERAGE += -fno-sanitize-coverage=trace-cmp

$(FUZZ)/obj/%.o: %.S
	$(ASSEMBLE)

$(FUZZ)/obj/user/inject/image.o: $(BUILD)/generated/injected.elf

$(FUZZ)/obj/%.o: %.c | $(EMBEDDED) $(SKELETONS) $(PROTOBUF).h
	@mkdir -p $(@D)
	$(CLANG) $(PROJECT_FLAGS) $(WARNINGS) -Wno-missing-field-initializers $(FUZZ_SANITIZERS) \
		$(FUZZ_COVERAGE) -MD -MP -c -o $@ $<

$(FUZZ)/libgctrace.a: $(FUZZ_OBJECTS) $(READERS) $(PROTOBUF).o
	$(RM) $@
	$(AR) rcs $@ $^
