# What the sampler library is injected into.

$(call workload,turmoil,inject/turmoil.c inject/registers.c,,$(filter x86_64,$(ARCH)))
$(call workload,sleeper,inject/sleeper.c inject/registers.c,,$(filter x86_64,$(ARCH)))
$(call workload,plugin-lazy.so,inject/plugin.c,-shared -fPIC -z lazy,always)
$(call workload,plugin-relro.so,inject/plugin.c,-shared -fPIC -z relro -z now,always)
$(call workload,plugin-no-plt.so,inject/plugin.c,-shared -fPIC -fno-plt -z relro -z now,always)
$(call workload,plugin_user,inject/plugin_user.c,,always)
$(call workload,leaky-no-pie,leaky.c,-fno-pie -no-pie,always)
$(call workload,last_ptrace.so,inject/last_ptrace.c,-shared -fPIC,always)
$(foreach variant,glibc jemalloc tcmalloc mimalloc, \
	$(call workload,copier-$(variant),inject/copier.c,-Xlinker --no-as-needed $(link.$(variant)), \
		$(call found,$(variant))))
