# The players of `make calibrate`. No test uses them, so `make workloads` leaves them out.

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
