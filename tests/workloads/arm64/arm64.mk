# The workloads of test_arm64.py.

ifeq ($(ARCH),arm64)
SIGNED := -mbranch-protection=standard
NO_TABLES := -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables

# With no start files, which have no landing pads, the library's pages are guarded. With no RELRO,
# its data follows its code within one page of the file. A jump through the PLT would need a pad.
$(call workload,libshapes.so,arm64/shapes.S, \
	$(WORKLOAD_SRC)/arm64/shapes.S $(SIGNED) -shared -fPIC -nostartfiles -z norelro \
	-Xlinker -Bsymbolic,always)
$(call workload,shapes,arm64/shapes.c,$(SIGNED) -Iinclude -ldl,always)
$(call workload,call_chain-signed,call_chain.c,$(SIGNED),always)
$(call workload,call_chain-b-key,call_chain.c,-march=armv8.3-a -mbranch-protection=pac-ret+leaf+b-key,always)
$(call workload,call_chain-no-tables,call_chain.c,$(SIGNED) $(NO_TABLES),always)

# Each has only the symbols by which a runtime is known.
like = $(call workload,call_chain-like-$(1),call_chain.c,$(foreach name,$(2),-Xlinker --defsym=$(name)=main),always)
$(call like,julia,ijl_gc_collect jl_tls_offset)
$(call like,jvm,gHotSpotVMStructs)
$(call like,ghc,stg_gc_noregs)

ifneq ($(call has_program,go),)
WORKLOADS += $(WORKLOAD_OUT)/go_sites-arm64
CROSS_WORKLOADS += $(WORKLOAD_OUT)/go_sites-arm64
$(WORKLOAD_OUT)/go_sites-arm64: $(addprefix $(WORKLOAD_SRC)/go/,main.go scenes.go)
	$(GO_BUILD) CGO_ENABLED=0 GOARCH=arm64 go build -o $(abspath $@) $(^F)
endif
endif
