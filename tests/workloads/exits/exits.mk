# Functions that end in every way that there is, and an allocator's operators that throw.

$(call workload,ways_out,exits/ways_out.cc,-foptimize-sibling-calls -lstdc++,$(call has_program,g++))
$(call workload,ways_out-no-plt,exits/ways_out.cc,-foptimize-sibling-calls -fno-plt -lstdc++, \
	$(call has_program,g++))
