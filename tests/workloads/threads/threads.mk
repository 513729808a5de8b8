# Threads that exit at chosen moments.

$(call workload,relay,threads/relay.c,,always)
$(call workload,step_by_step.so,threads/step_by_step.c,-shared -fPIC,always)
