# `make calibrate` and its players. No test uses those, so `make workloads` leaves them out.

PLAYER_SRC := $(WORKLOAD_SRC)/calibrate
PLAYER_OUT := $(WORKLOAD_OUT)/calibrate

link.boehm := -DWITH_BOEHM -lgc
found.boehm := $(call has_library,libgc.so)
C_PLAYERS := $(foreach name,glibc musl jemalloc tcmalloc mimalloc boehm, \
	$(if $(found.$(name)),$(PLAYER_OUT)/$(name)))
PLAYERS := $(C_PLAYERS)

$(C_PLAYERS): $(PLAYER_OUT)/%: $(PLAYER_SRC)/player.c $(WORKLOAD_COMMON)
	@mkdir -p $(@D)
	$(if $(filter musl,$*),musl-gcc,gcc) $(WORKLOAD_FLAGS) -o $@ $(filter %.c,$^) $(link.$*)

# $(call ocaml_player,WHAT GOES BEFORE A TOOL'S NAME). The first of each major version is taken.
ocaml_player = $(foreach major,$(basename $(call ocaml_version,$(1))), \
	$(if $(filter %/ocaml$(major),$(PLAYERS)),,$(eval $(call ocaml_player_rule,$(major),$(1)))))
define ocaml_player_rule
PLAYERS += $(PLAYER_OUT)/ocaml$(1)
$(PLAYER_OUT)/ocaml$(1): $(PLAYER_SRC)/ocaml/$(1)/parallel.ml $(PLAYER_SRC)/ocaml/player.ml
	mkdir -p $$@.tmp && cp $$^ $$@.tmp
	cd $$@.tmp && $(2)ocamlopt $(OCAML_THREADS_LIBS) -g -warn-error +a -o ../$$(@F) $$(^F)
	$(RM) -r $$@.tmp
endef
$(call ocaml_player,)
$(foreach prefix,$(call prefixes_with,ocamlopt),$(call ocaml_player,$(call ocaml_in,$(prefix))))

NEWEST_GO := $(lastword $(call has_program,go) $(addsuffix /bin/go,$(call prefixes_with,go)))
PLAYERS += $(if $(NEWEST_GO),$(PLAYER_OUT)/go) $(if $(call has_program,ghc),$(PLAYER_OUT)/ghc) \
	$(if $(call has_program,javac),$(PLAYER_OUT)/Player.class)

$(PLAYER_OUT)/go: $(PLAYER_SRC)/player.go
	CGO_ENABLED=0 GOTOOLCHAIN=local GOCACHE=$(abspath $(BUILD))/go-cache \
		$(NEWEST_GO) build -o $@ $<

$(PLAYER_OUT)/ghc: $(PLAYER_SRC)/Player.hs
	mkdir -p $@.tmp
	ghc -v0 -O -Wall -Werror -threaded -with-rtsopts=-N2 -main-is Player -outputdir $@.tmp -o $@ $<
	$(RM) -r $@.tmp

$(PLAYER_OUT)/Player.class: $(PLAYER_SRC)/Player.java
	javac --release 17 -Xlint:all -Werror -d $(@D) $<

.PHONY: calibrate

# $(call option,NAME,WORDS). The words are quoted, since rows can be globs.
option = $(if $(2),--$(1) $(foreach word,$(2),'$(word)'))

calibrate: all $(PLAYERS) ## measure errors against known truths, as root; ROWS="glibc go*" picks some
	@GCTRACE_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests:tools $(PYTHON) -m bench.calibrate \
		$(call option,rows,$(ROWS)) $(call option,patterns,$(PATTERNS)) \
		$(call option,lengths,$(LENGTHS)) $(call option,runs,$(RUNS)) \
		$(call option,seed,$(SEED)) $(call option,jobs,$(JOBS)) \
		$(call option,results,$(RESULTS)) $(call option,from,$(FROM)) \
		$(call option,keep,$(KEEP)) $(if $(BY_PATTERN),--by-pattern)
