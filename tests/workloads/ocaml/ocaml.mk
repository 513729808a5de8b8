# OCaml's workloads, once for each compiler: NAME-4.13, NAME-5.3 and so on.

# conda's OCaml expects an activated environment, and 5 would look for conda's C compiler.
ocaml_in = OCAML_PREFIX=$(1) OCAMLLIB=$(1)/lib/ocaml PATH="$(PATH):$(1)/bin" CONDA_OCAML_AS=as \
	CONDA_OCAML_CC=gcc CONDA_OCAML_MKEXE="gcc -Wl,-E,-rpath,$(1)/lib -L$(1)/lib" $(1)/bin/
ocaml_version = $(basename $(shell $(1)ocamlopt -version 2>/dev/null))

# $(call ocaml_rule,PROGRAM,COMMAND,SOURCES). The compilers leave files beside their sources, so
# they work on copies.
define ocaml_rule
WORKLOADS += $(WORKLOAD_OUT)/$(1)
$(WORKLOAD_OUT)/$(1): $(addprefix $(WORKLOAD_SRC)/ocaml/,$(if $(filter bare.ml,$(3)),,protocol.ml) $(3))
	mkdir -p $$@.tmp && cp $$^ $$@.tmp
	cd $$@.tmp && $(2) -g -warn-error +a -o ../$$(@F) $$(^F)
	$(RM) -r $$@.tmp
endef
ocaml_workload = $(if $(filter %/$(1),$(WORKLOADS)),,$(eval $(call ocaml_rule,$(1),$(2),$(3))))

OCAML_COMPILER_LIBS := -I +compiler-libs -linkall ocamlcommon.cmxa ocamloptcomp.cmxa
OCAML_THREADS_LIBS := -I +unix -I +threads unix.cmxa threads.cmxa
OCAML_EVENTS_LIBS := -I +runtime_events runtime_events.cmxa

# $(call ocaml_workloads,VERSION,WHAT GOES BEFORE A TOOL'S NAME)
ocaml_workloads = \
	$(call ocaml_workload,one_domain-$(1),$(2)ocamlopt,churn.ml one_domain.ml) \
	$(call ocaml_workload,ocaml_bare-$(1),$(2)ocamlopt,bare.ml) \
	$(call ocaml_workload,ocaml_bytecode-$(1),$(2)ocamlc,churn.ml one_domain.ml) \
	$(call ocaml_workload,ocaml_sites-$(1),$(2)ocamlopt,call_back.c sites.ml patterns.ml) \
	$(call ocaml_workload,ocaml_compiler-$(1),$(2)ocamlopt $(OCAML_COMPILER_LIBS),compiler.ml) \
	$(call ocaml_workload,ocaml_keeper-$(1),$(2)ocamlopt $(OCAML_THREADS_LIBS), \
		churn.ml $(basename $(1))/builders.ml keeper.ml) \
	$(if $(filter 5.%,$(1)), \
		$(call ocaml_workload,many_domains-$(1),$(2)ocamlopt,churn.ml many_domains.ml) \
		$(call ocaml_workload,ocaml_fibers-$(1),$(2)ocamlopt,call_back.c sites.ml fibers.ml) \
		$(call ocaml_workload,ocaml_events-$(1),$(2)ocamlopt $(OCAML_EVENTS_LIBS),events.ml))

$(foreach version,$(call ocaml_version,),$(call ocaml_workloads,$(version),))
$(foreach prefix,$(call prefixes_with,ocamlopt),$(call ocaml_workloads,$(or \
	$(call ocaml_version,$(call ocaml_in,$(prefix))), \
	$(error no working ocamlopt in $(prefix))),$(call ocaml_in,$(prefix))))
