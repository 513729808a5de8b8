#include "inject/detours.h"

#include <fcntl.h>
#include <unistd.h>

#include "gctrace/injection.h"
#include "runtime/plan.h"
#include "target/linkage.h"
#include "target/relocate.h"
#include "target/usdt.h"
#include "util/text.h"

#define MAX_HOPS 4

struct builder {
	const struct survey *survey;
	const struct probe_set *probes;
	struct linkage linkage;
	uint64_t semaphore; /* of the library's probe for frees */
};

/* The arguments and results of code_buffer__relocate(). */
struct move {
	uint64_t bias, next, last;
	uint64_t address, size;
	uint8_t code[sizeof(((struct injection_detour *)NULL)->code)];
};

/* The address of the probe at the function's entry, or 0. */
static uint64_t probed_address(const struct builder *builder, uint64_t function)
{
	uint64_t location;

	vec_for_each(probe, &builder->probes->probes) {
		if (function && probe->function == function && probe__ends_block(probe) &&
		    elf_file__address_of(builder->survey->allocator, probe->offset, &location))
			return location;
	}
	return 0;
}

/* The next three run in a file's parser. */
static void find_slot(void *file, struct message *request, struct message *answer)
{
	message__put_number(answer, slot_of_jump(file, message__take_number(request)));
}

static void relocate(void *file, struct message *request, struct message *answer)
{
	struct move move;
	struct code_buffer code = { move.code, .capacity = sizeof(move.code) };

	message__take(request, &move, sizeof(move));
	code.address = move.address;
	code.size = move.size;
	if (!code_buffer__relocate(&code, file, move.bias, move.next, move.last, &move.next) ||
	    code.has_overflowed)
		return;
	move.size = code.size;
	message__put(answer, &move, sizeof(move));
}

static void find_semaphore(void *library, struct message *request, struct message *answer)
{
	usdt_locations locations = { 0 };

	(void)request;
	usdt_find(library, INJECTION_FREE_PROBE, &locations);
	message__put_number(answer, locations.count ? locations.items[0].semaphore : 0);
	vec_free(&locations);
}

static uint64_t ask(struct elf_file *file, sandbox_function *function, uint64_t argument)
{
	uint64_t result;

	elf_file__recall_value(file, function, &argument, sizeof(argument), &result,
			       sizeof(result));
	return result;
}

static bool move_code(const struct builder *builder, struct code_buffer *code, uint64_t *next,
		      uint64_t last)
{
	struct move move = { builder->survey->allocator_bias, *next, last, code->address,
			     .size = code->size };

	memcpy(move.code, code->bytes, sizeof(move.code));
	if (!elf_file__recall_value(builder->survey->allocator, relocate, &move, sizeof(move),
				    &move, sizeof(move)) ||
	    move.size > sizeof(move.code))
		return false;
	memcpy(code->bytes, move.code, sizeof(move.code));
	code->size = move.size;
	*next = move.next;
	return true;
}

/* Through the PLT, only where that leads to the allocator's own function, or is sure to. */
static uint64_t destination_of(const struct builder *builder, uint64_t target)
{
	const struct survey *survey = builder->survey;
	uint64_t address, bound;
	struct slot slot;

	if (!is_in_plt(survey->allocator, target))
		return target;
	address = ask(survey->allocator, find_slot, target);
	if (!linkage__slot(&builder->linkage, address, &slot) ||
	    !process__read(survey->process, survey->allocator_bias + address, &bound,
			   sizeof(bound)))
		return target;
	bound -= survey->allocator_bias;
	/* A program may replace an operator, and leave the rest to the allocator. */
	if (bound == slot.function ||
	    (is_in_plt(survey->allocator, bound) && !text_starts_with(slot.name, "_Z")))
		return slot.function ?: target;
	return target;
}

/* One function often ends in another, as operator delete does in free. */
static bool build(const struct builder *builder, uint64_t function, struct code_buffer *code)
{
	uint64_t bias = builder->survey->allocator_bias, next = function, location;

	code_buffer__jump_if_zero(code, builder->semaphore, bias + function);
	for (int hops = 0; hops < MAX_HOPS && (location = probed_address(builder, next)); hops++) {
		if (!move_code(builder, code, &next, location))
			return false;
		next = destination_of(builder, next);
	}
	code_buffer__jump(code, bias + next);
	return !code->has_overflowed;
}

static bool is_wrapped(const char *name)
{
	return !strcmp(name, "free") || !strcmp(name, "realloc") ||
	       text_starts_with(name, "_ZdlPv") || text_starts_with(name, "_ZdaPv");
}

static void fill_table(const struct builder *builder, struct injection_detour *table,
		       uint64_t address)
{
	size_t count = 0;

	vec_for_each(symbol, &builder->linkage.symbols) {
		uint64_t function = builder->survey->allocator_bias + symbol->st_value;
		bool is_wanted = count < INJECTION_DETOURS && symbol->st_shndx != SHN_UNDEF &&
				 is_wrapped(linkage__name(&builder->linkage, symbol));
		struct code_buffer code = { table[count % INJECTION_DETOURS].code,
					    sizeof(table->code),
					    .address = address + count * sizeof(*table) };

		for (size_t i = 0; i < count; i++)
			is_wanted &= table[i].function != function;
		if (is_wanted && build(builder, symbol->st_value, &code))
			table[count++].function = function;
	}
}

void write_detours(const struct survey *survey, struct elf_file *library, uint64_t base)
{
	uint64_t address = elf_file__symbol_address(library, INJECTION_DETOURS_SYMBOL);
	struct builder builder = { survey, &allocator_plan_of(survey->allocator)->live,
				   .semaphore = base + ask(library, find_semaphore, 0) };
	struct injection_detour table[INJECTION_DETOURS];
	int fd;

	if (!address || builder.semaphore == base ||
	    !process__read(survey->process, base + address, table, sizeof(table)) ||
	    table[0].function)
		return;
	fd = open_proc(O_WRONLY, "%d/mem", survey->process->tid);
	if (fd < 0)
		return;
	linkage__read(&builder.linkage, survey->allocator);
	fill_table(&builder, table, base + address);
	/* Each has its function last, so none is used unless it is whole. */
	(void)!pwrite(fd, table, sizeof(table), (off_t)(base + address));
	linkage__clear(&builder.linkage);
	close(fd);
}
