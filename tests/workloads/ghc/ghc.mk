# The workloads of test_ghc.py, once for each way to link the runtime.

GHC_SOURCES := $(wildcard $(WORKLOAD_SRC)/ghc/*.hs)

# $(call ghc_rule,NAME,COMPILER,FLAGS)
define ghc_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(GHC_SOURCES)
	mkdir -p $$@.tmp
	$(2) -v0 -O -Wall -Werror -rtsopts -with-rtsopts=-T $(3) -outputdir $$@.tmp -o $$@ $$^
	$(RM) -r $$@.tmp
endef

ghc_workload = $(if $(filter %/$(1),$(WORKLOADS)),,$(eval $(call ghc_rule,$(1),$(2),$(3))))
ghc_version = $(basename $(shell $(1) --numeric-version 2>/dev/null))

ifneq ($(call has_program,ghc),)
$(call ghc_workload,ghc_sites-plain,ghc,-g)
$(call ghc_workload,ghc_sites-threaded,ghc,-threaded)
$(call ghc_workload,ghc_sites-dynamic,ghc,-threaded -dynamic)
$(call ghc_workload,ghc_sites-stripped,ghc,-threaded -optl-s)
endif
# conda's GHC looks for conda's C compiler on PATH, and may come without its cache of packages.
$(foreach prefix,$(call prefixes_with,ghc),$(call ghc_workload,ghc_sites-$(call \
	ghc_version,$(prefix)/bin/ghc),$(prefix)/bin/ghc-pkg recache && \
	PATH="$(PATH):$(prefix)/bin" $(prefix)/bin/ghc,-threaded))
