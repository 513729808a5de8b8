# The programs that the tests and the benchmark trace. One whose compiler or library is missing is
# left out, and its tests skip. RUNTIME_PREFIXES names installations besides those on PATH.

WORKLOAD_SRC := tests/workloads
WORKLOAD_OUT := $(BUILD)/workloads
WORKLOAD_COMMON := $(WORKLOAD_SRC)/workload.c $(wildcard $(WORKLOAD_SRC)/*.h) \
	$(WORKLOAD_SRC)/workloads.mk
# Every call is made as written, and there are no frame pointers to lean on.
WORKLOAD_FLAGS := -O2 -g -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -fno-builtin \
	-fno-allocation-dce -fomit-frame-pointer -fno-optimize-sibling-calls

has_program = $(shell command -v $(1))
prefixes_with = $(patsubst %/bin/$(1),%,$(wildcard $(addsuffix /bin/$(1),$(abspath $(RUNTIME_PREFIXES)))))
has_library = $(filter /%,$(shell gcc -print-file-name=$(1)))
has_header = $(shell gcc -E -include $(1) -xc /dev/null >/dev/null 2>&1 && echo yes)

# $(call workload,NAME,SOURCES,FLAGS,CONDITION,COMPILER)
workload = $(if $(strip $(4)),$(eval $(call workload_rule,$(1),$(2),$(3),$(or $(strip $(5)),gcc))))
define workload_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
CROSS_WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(addprefix $(WORKLOAD_SRC)/,$(2)) $(WORKLOAD_COMMON)
	@mkdir -p $$(@D)
	$(4) $(WORKLOAD_FLAGS) -o $$@ $$(filter %.c %.cc,$$^) $$(filter %.a,$$^) $(3)
endef

$(foreach name,call_chain demo forbid forker jit leaderless many_stacks odd_sizes plugin_host shares, \
	$(call workload,$(name),$(name).c,,always))
$(call workload,mid_walk.so,mid_walk.c,-shared -fPIC,always)
$(call workload,toucher,toucher.c,,always)
$(call workload,toucher-stripped,toucher.c,-static -s,always)
$(call workload,call_chain-stripped,call_chain.c,-s,always)
$(call workload,call_chain-static,call_chain.c,-static,always)
$(call workload,call_chain-musl,call_chain.c,,$(call has_program,musl-gcc),musl-gcc)
$(call workload,call_chain-32bit,call_chain.c,-m32,$(call has_library,32/libgcc.a))
$(call workload,collector,collector.c,,$(call has_header,sys/sdt.h))

WORKLOADS += $(WORKLOAD_OUT)/no_allocator
CROSS_WORKLOADS += $(WORKLOAD_OUT)/no_allocator
$(WORKLOAD_OUT)/no_allocator: $(WORKLOAD_SRC)/no_allocator.c
	@mkdir -p $(@D)
	gcc $(WORKLOAD_FLAGS) -fno-stack-protector -nostdlib -static -e run -o $@ $<

# The allocators: what links each, and whether it is here.
link.glibc-static := -static
link.musl-static := -static
link.jemalloc := -DWITH_JEMALLOC -ljemalloc
link.jemalloc-static := -DWITH_JEMALLOC -l:libjemalloc.a -lm
link.jemalloc-je := -DWITH_JEMALLOC -DPREFIX=je_ -lm
link.jemalloc-rjem := -DWITH_JEMALLOC -DPREFIX=_rjem_ -lm
link.tcmalloc := -DWITH_TCMALLOC -ltcmalloc_minimal
link.tcmalloc-static := -DWITH_TCMALLOC -l:libtcmalloc_minimal.a -lstdc++ -lm
link.mimalloc := -DWITH_MIMALLOC -lmimalloc
found.glibc := always
found.musl := $(call has_program,musl-gcc)
found.jemalloc := $(call has_library,libjemalloc.a)
found.tcmalloc := $(call has_library,libtcmalloc_minimal.a)
found.mimalloc := $(call has_library,libmimalloc.so)
found = $(found.$(firstword $(subst -, ,$(1))))
found_with_cxx = $(and $(call has_program,g++),$(call found,$(1)))

$(foreach variant,glibc glibc-static musl musl-static jemalloc jemalloc-static jemalloc-je \
		jemalloc-rjem tcmalloc tcmalloc-static mimalloc, \
	$(call workload,entry_points-$(variant),entry_points.c entry_points_c.c,$(link.$(variant)), \
		$(call found,$(variant)),$(if $(filter musl%,$(variant)),musl-gcc)))
$(foreach variant,glibc jemalloc tcmalloc mimalloc, \
	$(call workload,operator_new-$(variant),entry_points.c entry_points_new.cc, \
		$(link.$(variant)) -lstdc++,$(call found_with_cxx,$(variant))))
$(foreach variant,glibc glibc-static musl jemalloc jemalloc-static tcmalloc mimalloc, \
	$(call workload,leaky-$(variant),leaky.c,$(link.$(variant)),$(call found,$(variant)), \
		$(if $(filter musl,$(variant)),musl-gcc)))
$(call workload,bad_alloc,bad_alloc.cc,$(link.jemalloc) -lstdc++,$(call found_with_cxx,jemalloc))

# jemalloc as --with-jemalloc-prefix builds it.
JEMALLOC_API := malloc calloc realloc free posix_memalign aligned_alloc memalign valloc mallocx \
	rallocx xallocx sallocx dallocx sdallocx nallocx mallctl mallctlbymib mallctlnametomib \
	malloc_stats_print malloc_usable_size malloc_conf malloc_message
$(WORKLOAD_OUT)/entry_points-jemalloc-je: $(WORKLOAD_OUT)/lib/je_jemalloc.a
$(WORKLOAD_OUT)/entry_points-jemalloc-rjem: $(WORKLOAD_OUT)/lib/_rjem_jemalloc.a
$(WORKLOAD_OUT)/lib/%jemalloc.a: $(found.jemalloc)
	@mkdir -p $(@D)
	objcopy $(foreach name,$(JEMALLOC_API),--redefine-sym $(name)=$*$(name)) $< $@

include $(wildcard $(WORKLOAD_SRC)/*/*.mk)

workloads: $(WORKLOADS) ## build the programs that the tests trace

# Those that a cross compiler can build.
.PHONY: cross-workloads
cross-workloads: $(CROSS_WORKLOADS)
