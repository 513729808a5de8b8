# The workloads of test_boehm.py.

$(call workload,boehm_sites-shared,boehm/sites.c,-lgc,$(call has_library,libgc.so))
$(call workload,boehm_sites-static,boehm/sites.c,-l:libgc.a,$(call has_library,libgc.a))
