# What runs under the sampler library, or carries its probes.

$(call workload,pairs,preload/pairs.c,,always)
$(call workload,own_probes,preload/own_probes.c,-Iinclude,always)
$(call workload,forking_server,preload/forking_server.c,,always)
$(call workload,resizers,preload/resizers.c,,always)
$(call workload,thrower,preload/thrower.cc,-lstdc++,$(call has_program,g++))
$(call workload,thrower-replaced,preload/thrower.cc,-DREPLACES -lstdc++,$(call has_program,g++))
$(call workload,thrower.so,preload/thrower.cc,-shared -fPIC -lstdc++,$(call has_program,g++))
$(call workload,own_new.so,preload/own_new.cc,-shared -fPIC -Xlinker -Bsymbolic-functions -lstdc++, \
	$(call has_program,g++))
$(call workload,table,preload/table.c,,always)
$(call workload,call_chain-asan,call_chain.c,-fsanitize=address,$(call has_library,libasan.so))

$(WORKLOAD_OUT)/own_probes: include/gctrace/otel_memory.h
