# The workload of test_ghc_arrays.py. ghc/ghc.mk has the rule.

ghc_arrays = $(if $(filter %/ghc_arrays-$(1),$(WORKLOADS)),, \
	$(eval $(call ghc_rule,ghc_arrays-$(1),$(2),-main-is Arrays,ghc_arrays)))

$(if $(call has_program,ghc),$(call ghc_arrays,plain,ghc))
$(foreach prefix,$(call prefixes_with,ghc),$(call ghc_arrays,$(call \
	ghc_version,$(prefix)/bin/ghc),$(prefix)/bin/ghc-pkg recache && \
	PATH="$(PATH):$(prefix)/bin" $(prefix)/bin/ghc))
