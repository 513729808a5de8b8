$(if $(call ocaml_version,),$(call ocaml_workload,two_heaps,ocamlopt,../two_heaps/two_heaps.ml))
