# Files that define malloc, and that gctrace does not know. They end in jumps where they can.

CUSTOM_FLAGS := -foptimize-sibling-calls
CUSTOM_LIBRARY := $(CUSTOM_FLAGS) -shared -fPIC

$(call workload,malloc-pool.so,custom_malloc/pool.c,$(CUSTOM_LIBRARY) -Xlinker -Bsymbolic,always)
$(call workload,malloc-reentrant.so,custom_malloc/pool.c,$(CUSTOM_LIBRARY),always)
$(call workload,malloc-backend.so,custom_malloc/pool.c,$(CUSTOM_LIBRARY) -DPREFIX -s,always)
$(call workload,malloc-proxy.so,custom_malloc/proxy.c,$(CUSTOM_LIBRARY),always)
$(call workload,malloc-wrapper.so,custom_malloc/wrapper.c,$(CUSTOM_LIBRARY) -DPADDING=16,always)
$(call workload,malloc-only.so,custom_malloc/wrapper.c,$(CUSTOM_LIBRARY) -DMALLOC_ONLY,always)

# $(call with_own_malloc,VARIANT,SOURCE,FLAGS)
with_own_malloc = \
	$(call workload,entry_points-$(1),entry_points.c entry_points_c.c custom_malloc/$(2),$(3),always) \
	$(call workload,leaky-$(1),leaky.c custom_malloc/$(2),$(3),always)
$(call with_own_malloc,in-program,pool.c)
$(call with_own_malloc,in-static-program,pool.c,-static)
$(call with_own_malloc,wrapper-in-program,wrapper.c,-DPADDING=16)
