$(call workload,stages,stages/stages.c,,always)
