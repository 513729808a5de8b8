# The workloads that only `make bench` uses.

$(call workload,thread_pool,bench/thread_pool.c,,always)
