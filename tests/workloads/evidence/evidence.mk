# Programs that do what no probe can see, and heaps that only look as if they leaked.

$(call workload,hidden_memory,evidence/hidden_memory.c,-s,always)
$(call workload,moved_code,evidence/moved_code.c,,always)
$(call workload,trends,evidence/trends.c,,always)
$(call workload,twin_heaps,evidence/twin_heaps.c,,always)
$(call workload,miscounted,evidence/miscounted.c,-lgc,$(call has_library,libgc.so))
