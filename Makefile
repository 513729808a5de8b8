# Everything is built under build/. `make help` lists the targets.

VERSION := 0.1.0
BUILD ?= build
CLANG ?= clang
# Debian keeps bpftool outside an ordinary user's PATH.
BPFTOOL ?= $(or $(shell PATH="$$PATH:/usr/sbin:/sbin" command -v bpftool),bpftool)
PYTHON ?= /usr/bin/python3

# That of $(CC), so a cross compiler is all that a cross build needs.
ARCH := $(patsubst aarch64,arm64,$(firstword $(subst -, ,$(shell $(CC) -dumpmachine))))
include user/arch/$(ARCH)/arch.mk

CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes $(if $(CI),-Werror)
PROJECT_FLAGS := -std=gnu11 -D_GNU_SOURCE -DGCTRACE_VERSION='"$(VERSION)"' \
	-Iuser -Iinclude -isystem $(BUILD)/generated
HARDENING := -fstack-protector-strong -D_FORTIFY_SOURCE=2
SANITIZERS := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -D__TARGET_ARCH_$(BPF_ARCH) -Iinclude -Ivmlinux -Ibpf
LIBS := -lbpf -ldw -lelf -lz -ldeflate -llzma -lzstd -liberty $(ARCH_LIBS) -ljansson -lprotobuf-c -lmicrohttpd -lm -pthread

SOURCES := $(filter-out user/preload/% $(NOT_BUILT),$(sort $(shell find user -name '*.[cS]')))
OBJECTS := $(patsubst %,$(BUILD)/obj/%.o,$(basename $(SOURCES)))
PROTOBUF := $(BUILD)/generated/pprof.pb-c
# One BPF object for each runtime's reader, which the program carries as NAME_reader.
READERS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.reader.o, \
	$(filter-out $(NOT_BUILT),$(wildcard bpf/runtime/*.bpf.c)))
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))
# Scripts and styles that a report carries: user/report/x.js becomes the initializer x.js.inc.
EMBEDDED := $(patsubst user/report/%,$(BUILD)/generated/%.inc, \
	$(wildcard user/report/*.js user/report/*.css))
EMBED = od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g' >$@
ASSEMBLE = mkdir -p $(@D) && $(CC) $(PROJECT_FLAGS) -Wa,-I$(BUILD)/generated -MD -MP -c -o $@ $<
UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(filter-out $(NOT_BUILT),$(wildcard tests/unit/test_*.c)))
SANITIZED := $(filter-out %/main.o,$(OBJECTS:$(BUILD)/obj/%=$(BUILD)/sanitized/%))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all help test test-unit test-e2e test-slow workloads bench lint format clean

all: $(BUILD)/gctrace $(BUILD)/libgctrace.so ## build build/gctrace and its sampler library

include user/preload/preload.mk user/report/html/page.mk

help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 14

$(BUILD)/gctrace: $(OBJECTS) $(READERS) $(PROTOBUF).o
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,-z,relro,-z,now -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.S
	$(ASSEMBLE)

$(BUILD)/sanitized/%.o: %.S
	$(ASSEMBLE)

$(BUILD)/obj/%.o: %.c | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MD -MP -c -o $@ $<

$(foreach user,kernel/kernel census/trigger,$(BUILD)/obj/user/$(user).o $(BUILD)/sanitized/user/$(user).o): \
	$(SKELETONS)

$(BUILD)/generated/%.bpf.o: bpf/%.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -Wall -Wextra $(if $(CI),-Werror) -MD -MP -c -o $@ $<

# Linking drops the DWARF, which would only make the embedded object larger.
$(BUILD)/generated/%.linked.o: $(BUILD)/generated/%.bpf.o
	$(BPFTOOL) gen object $@ $<

$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.linked.o
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@

$(BUILD)/generated/%.reader.o: $(BUILD)/generated/%.linked.o bpf/embed.S
	$(CC) -DNAME=$(notdir $*)_reader -DPATH='"$<"' -c -o $@ bpf/embed.S

$(BUILD)/obj/user/report/pprof/pprof.o $(BUILD)/sanitized/user/report/pprof/pprof.o: $(PROTOBUF).h

$(PROTOBUF).c $(PROTOBUF).h &: user/report/pprof/pprof.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(PROTOBUF).o: $(PROTOBUF).c
	$(CC) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

$(BUILD)/generated/%.inc: user/report/%
	@mkdir -p $(@D)
	$(EMBED)

$(BUILD)/sanitized/%.o: %.c | $(EMBEDDED)
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZERS) -MD -MP -c -o $@ $<

$(BUILD)/sanitized/libgctrace.a: $(SANITIZED) $(READERS) $(PROTOBUF).o
	$(RM) $@
	$(AR) rcs $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/libgctrace.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(SANITIZERS) -o $@ $^ $(LIBS) -lcmocka

test: test-unit test-e2e ## run the unit and end-to-end tests

test-unit: $(UNIT_TESTS) ## run the unit tests, under sanitizers
	@status=0; for test in $^; do $$test || status=1; done; exit $$status

TEST_JOBS ?= auto
PYTEST = GCTRACE_BUILD=$(abspath $(BUILD)) $(PYTHON) -m pytest tests/e2e $(PYTEST_FLAGS)

test-e2e: all workloads ## run the end-to-end tests; those that need the kernel need root
	$(PYTEST) -m 'not slow' $(if $(filter 1,$(TEST_JOBS)),,-n $(TEST_JOBS) --maxprocesses 8)

test-slow: all workloads ## run those that take long, such as 1,000 rounds of --inject; as root
	$(PYTEST) -m slow

format: ## format the C code
	clang-format -i $(shell find bpf include vmlinux user tests tools -name '*.[ch]' -o -name '*.cc')

clean: ## remove build/
	$(RM) -r $(BUILD)

-include tests/workloads/workloads.mk tools/tools.mk tools/package/package.mk tools/vm/vm.mk
-include tools/arm64/arm64.mk tests/fuzz/fuzz.mk tools/tsan.mk
-include $(shell find $(BUILD) -type f -name '*.d' 2>/dev/null)
