# The sampler library, built twice: for the dynamic linker to preload, and for --inject.

# It runs inside other programs, and leaves vector registers alone.
SAMPLER_FLAGS := -fvisibility=hidden -fno-builtin -fasynchronous-unwind-tables -mgeneral-regs-only \
	-U_FORTIFY_SOURCE
SAMPLER_SOURCES := $(wildcard user/preload/*.c)
LINKED_OBJECTS := $(patsubst %.c,$(BUILD)/obj/%.o,$(SAMPLER_SOURCES) $(wildcard user/preload/linked/*.c))
INJECTED_OBJECTS := $(patsubst %.c,$(BUILD)/injected/%.o,$(SAMPLER_SOURCES) $(wildcard user/preload/injected/*.c))

# Its calls to malloc must go to whichever comes first.
$(BUILD)/obj/user/preload/%.o: HARDENING = $(SAMPLER_FLAGS) -fPIC -fno-plt -fsemantic-interposition \
	-falign-functions=32

$(BUILD)/libgctrace.so: $(LINKED_OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-z,relro,-z,now,-z,nodelete,-z,defs,-z,separate-code -o $@ $^

# It needs its tail calls and has no C library, so CFLAGS have no say.
$(BUILD)/injected/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(PROJECT_FLAGS) $(WARNINGS) $(SAMPLER_FLAGS) -DINJECTED -O2 -fPIE -ffreestanding \
		-fno-stack-protector -fno-tree-loop-distribute-patterns -MD -MP -c -o $@ $<

# Without -pie, the linker would turn the addresses of functions into constants.
$(BUILD)/generated/injected.elf: user/preload/injected/image.ld $(INJECTED_OBJECTS)
	@mkdir -p $(@D)
	$(LD) -pie --no-dynamic-linker --eh-frame-hdr -z max-page-size=4096 -o $@ -T $^

$(BUILD)/obj/user/inject/image.o $(BUILD)/sanitized/user/inject/image.o: $(BUILD)/generated/injected.elf
