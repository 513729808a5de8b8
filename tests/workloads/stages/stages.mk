$(call workload,stages,stages/stages.c,-I$(WORKLOAD_SRC),always)
