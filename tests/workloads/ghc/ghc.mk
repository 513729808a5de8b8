# The workloads of test_ghc.py and test_census_ghc.py, once for each way to link the runtime.

# $(call ghc_rule,NAME,COMPILER,FLAGS,DIRECTORY)
define ghc_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(wildcard $(WORKLOAD_SRC)/$(4)/*.hs)
	mkdir -p $$@.tmp
	$(2) -v0 -O -Wall -Werror -rtsopts -with-rtsopts=-T $(3) -outputdir $$@.tmp -o $$@ $$^
	$(RM) -r $$@.tmp
endef

# $(call ghc_workloads,WAY,COMPILER,FLAGS)
ghc_workloads = $(if $(filter %/ghc_sites-$(1),$(WORKLOADS)),, \
	$(eval $(call ghc_rule,ghc_sites-$(1),$(2),$(3),ghc)) \
	$(eval $(call ghc_rule,ghc_keeper-$(1),$(2),$(3),ghc/keeper)))
ghc_version = $(basename $(shell $(1) --numeric-version 2>/dev/null))

ifneq ($(call has_program,ghc),)
$(call ghc_workloads,plain,ghc,-g)
$(call ghc_workloads,threaded,ghc,-threaded)
$(call ghc_workloads,dynamic,ghc,-threaded -dynamic)
$(call ghc_workloads,stripped,ghc,-threaded -optl-s)
endif
# conda's GHC looks for conda's C compiler on PATH, and may come without its cache of packages.
$(foreach prefix,$(call prefixes_with,ghc),$(call ghc_workloads,$(call \
	ghc_version,$(prefix)/bin/ghc),$(prefix)/bin/ghc-pkg recache && \
	PATH="$(PATH):$(prefix)/bin" $(prefix)/bin/ghc,-threaded))
