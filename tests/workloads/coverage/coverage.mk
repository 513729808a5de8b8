# The workloads of test_coverage.py.

$(call workload,reloader,coverage/reloader.c,,$(call has_library,libgc.so))
$(call workload,churner,coverage/churner.c,,always)
