# The workloads of test_jvm.py. One set of classes serves every JVM from 17 on.

JVM_SOURCES := $(wildcard $(WORKLOAD_SRC)/jvm/*.java)

ifneq ($(call has_program,javac),)
WORKLOADS += $(WORKLOAD_OUT)/jvm_classes
$(WORKLOAD_OUT)/jvm_classes: $(JVM_SOURCES)
	$(RM) -r $@
	javac --release 17 -Xlint:all,-auxiliaryclass -Werror -d $@ $^
endif
