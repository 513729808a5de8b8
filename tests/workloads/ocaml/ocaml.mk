# The workloads of test_ocaml.py, once for each compiler that workloads.mk found.

# $(call ocaml_own_rule,PROGRAM,VERSION,COMPILER,SOURCES)
define ocaml_own_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)-$(2)
$(WORKLOAD_OUT)/$(1)-$(2): $(addprefix $(WORKLOAD_SRC)/ocaml/,$(4))
	mkdir -p $$@.tmp && cp $$^ $$@.tmp
	cd $$@.tmp && $(3) -g -warn-error +a -o ../$$(@F) $$(^F)
	$(RM) -r $$@.tmp
endef

ocaml_own = $(if $(filter %/$(1)-$(2),$(WORKLOADS)),,$(eval $(call ocaml_own_rule,$(1),$(2),$(3),$(4))))
ocaml_own_workloads = $(if $(1),$(call ocaml_own,ocaml_sites,$(1),$(2),sites.ml one.ml)) \
	$(if $(filter 5.%,$(1)),$(call ocaml_own,ocaml_domains,$(1),$(2),sites.ml many.ml))

$(call ocaml_own_workloads,$(call ocaml_version,ocamlopt),ocamlopt)
$(foreach prefix,$(call prefixes_with,ocamlopt),$(call ocaml_own_workloads,$(call \
	ocaml_version,CONDA_OCAML_AS=as CONDA_OCAML_CC=gcc CONDA_OCAML_MKEXE=gcc \
	$(prefix)/bin/ocamlopt),$(call ocamlopt_in,$(prefix))))
