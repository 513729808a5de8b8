/*
 * The runtime hides its functions, so `strip` removes their names even from its shared library.
 * They are then known by the strings that they print and by whom they call, as in rts/Stats.c of
 * 8.10 to 9.10. A match is taken only if it is the only one.
 */
#include "runtime/ghc/locations.h"

#include "gctrace/runtime/ghc_layout.h"
#include "runtime/runtime.h"

#define INFO_HEADING "(\"GHC RTS\", \"YES\")"
#define MAX_PROLOGUE 24
#define MAX_COUNTING_FUNCTION 512
#define MAX_CAPABILITY_SIZE 4096
#define MAX_CALLEES 256

/* Takes one value, however often it is offered; two different ones leave 0. */
struct only {
	uint64_t value;
	bool is_spoilt;
};

static void offer(struct only *only, uint64_t value)
{
	only->is_spoilt |= only->value && only->value != value;
	only->value = only->is_spoilt ? 0 : value;
}

static uint64_t function_printing(struct c_code *code, const char *text)
{
	return c_code__only_user(code, find_string_with(code->decoder.file, text));
}

/* The only function that `caller` calls and that passes the test. */
static uint64_t only_callee(struct c_code *code, uint64_t caller,
			    bool (*test)(struct c_code *code, uint64_t callee, const void *context),
			    const void *context)
{
	references list = c_code__references(code, caller);
	struct only only = { 0 };
	size_t tried = 0;

	vec_for_each(reference, &list) {
		struct address_range range;

		if (reference->kind == REFERS_BY_CALL &&
		    elf_file__function_range(code->decoder.file, reference->target, &range) &&
		    range.start == reference->target &&
		    range.end - range.start <= MAX_COUNTING_FUNCTION && tried++ < MAX_CALLEES &&
		    test(code, reference->target, context))
			offer(&only, reference->target);
	}
	vec_free(&list);
	return only.value;
}

/* From printRtsInfo(), which answers +RTS --info. */
static void read_info(struct c_code *code, uint64_t heading, struct ghc_locations *locations)
{
	references list = c_code__references(code, c_code__only_user(code, heading));

	vec_for_each(reference, &list) {
		char text[sizeof(locations->way)];

		if (reference->kind != REFERS_BY_ADDRESS ||
		    !read_string(code->decoder.file, reference->target, text, sizeof(text)))
			continue;
		if (!locations->way[0] && !strncmp(text, "rts", 3))
			memcpy(locations->way, text, strlen(text) + 1);
		if (!locations->version[0] && strchr(text, '.') &&
		    !text[strspn(text, "0123456789.")] && strlen(text) < sizeof(locations->version))
			memcpy(locations->version, text, strlen(text) + 1);
	}
	vec_free(&list);
}

/* stat_startGC() does, for +RTS -B. */
static bool rings_bell(struct c_code *code, uint64_t function, const void *context)
{
	references list = c_code__references(code, function);
	bool rings = false;
	char text[2];

	(void)context;
	vec_for_each(reference, &list)
		rings |= reference->kind == REFERS_BY_ADDRESS &&
			 read_string(code->decoder.file, reference->target, text, sizeof(text)) &&
			 text[0] == '\a';
	vec_free(&list);
	return rings;
}

/* The one function that it calls, if it refers to nothing else. */
static uint64_t sole_callee(struct c_code *code, uint64_t function)
{
	references list = c_code__references(code, function);
	uint64_t callee =
		list.count == 1 && list.items[0].kind == REFERS_BY_CALL ? list.items[0].target : 0;

	vec_free(&list);
	return callee;
}

/* stat_startGCSync() only reads a clock, which stat_startGC() reads too. */
static bool only_reads_clock(struct c_code *code, uint64_t function, const void *of_start)
{
	uint64_t clock = sole_callee(code, function);

	return clock && references__hold(of_start, clock);
}

static void find_collection(struct c_code *code, struct ghc_locations *locations)
{
	struct elf_file *file = code->decoder.file;
	uint64_t collect;
	references of_start;

	locations->end_collection = function_named(file, "stat_endGC");
	locations->start_collection = function_named(file, "stat_startGC");
	locations->start_sync = function_named(file, "stat_startGCSync");
	if (locations->start_collection)
		return;
	locations->end_collection = function_printing(code, "  (Gen: %2d)\n");
	collect = c_code__only_user(code, locations->end_collection);
	locations->start_collection = only_callee(code, collect, rings_bell, NULL);
	of_start = c_code__references(code, locations->start_collection);
	locations->start_sync =
		only_callee(code, c_code__only_user(code, collect), only_reads_clock, &of_start);
	vec_free(&of_start);
}

static bool stores_what_is_loaded(const references *writer, const references *reader)
{
	vec_for_each(store, writer) {
		vec_for_each(load, reader) {
			if (store->kind == REFERS_BY_STORE && load->kind == REFERS_BY_LOAD &&
			    store->target == load->target)
				return true;
		}
	}
	return false;
}

/* The start reads the clock, and leaves the time where the end looks for it. */
static void find_nonmoving_sync(struct c_code *code, struct ghc_locations *locations)
{
	struct elf_file *file = code->decoder.file;
	struct only start = { 0 };
	addresses clock_readers;
	references of_end;

	locations->end_nonmoving_sync = function_named(file, "stat_endNonmovingGcSync");
	locations->start_nonmoving_sync = function_named(file, "stat_startNonmovingGcSync");
	if (locations->start_nonmoving_sync)
		return;
	locations->end_nonmoving_sync = function_printing(code, "# sync %6.3f\n");
	of_end = c_code__references(code, locations->end_nonmoving_sync);
	clock_readers = c_code__users(code, sole_callee(code, locations->start_sync));
	vec_for_each(function, &clock_readers) {
		references list = c_code__references(code, *function);

		if (*function != locations->end_nonmoving_sync &&
		    stores_what_is_loaded(&list, &of_end))
			offer(&start, *function);
		vec_free(&list);
	}
	locations->start_nonmoving_sync = start.value;
	vec_free(&clock_readers);
	vec_free(&of_end);
}

/* updateNurseriesStats() adds to one field of each capability, and that is total_allocated. */
static uint64_t field_added_to(struct c_code *code, uint64_t function)
{
	struct address_range range;
	struct only field = { 0 };
	const cs_insn *insn;

	if (!function || !elf_file__function_range(code->decoder.file, function, &range))
		return 0;
	for (uint64_t at = function; at < range.end && (insn = decoder__at(&code->decoder, at));
	     at += insn->size) {
		const cs_x86_op *to = insn->detail->x86.operands;

		if (insn->id == X86_INS_ADD && to->type == X86_OP_MEM && to->size == GHC_WORD &&
		    to->mem.disp > GHC_CAP_NUMBER && to->mem.disp < MAX_CAPABILITY_SIZE)
			offer(&field, (uint64_t)to->mem.disp);
	}
	return field.value;
}

static bool adds_to_field(struct c_code *code, uint64_t function, const void *context)
{
	(void)context;
	return field_added_to(code, function);
}

static void find_counter(struct c_code *code, struct ghc_locations *locations)
{
	uint64_t update = only_callee(code, locations->start_collection, adds_to_field, NULL);
	references list = c_code__references(code, update);
	size_t count = 0;

	locations->counters.total_allocated = field_added_to(code, update);
	vec_for_each(reference, &list) {
		if (reference->kind != REFERS_BY_CALL && count < GHC_TABLE_CANDIDATES)
			locations->counters.table_candidates[count++] = reference->target;
	}
	vec_free(&list);
}

/*
 * stg_gc_noregs runs for each block of the nursery, but jumps away only when it has none to
 * give.
 */
static void find_refills(struct decoder *decoder, struct ghc_locations *locations)
{
	uint64_t check = function_named(decoder->file, "stg_gc_noregs");
	uint64_t leave = function_named(decoder->file, "stg_returnToSched");
	struct listing listing;
	size_t count = 0;

	if (!check || !leave || !listing__read(&listing, decoder->file, check))
		return;
	vec_for_each(instruction, &listing.instructions) {
		if (instruction->target != leave)
			continue;
		/*
		 * A branch is also passed when it is not taken, and one left out would skew the
		 * rest.
		 */
		if (instruction->flow != FLOW_JUMP || count == MAX_REFILL_JUMPS) {
			memset(locations->refills, 0, sizeof(locations->refills));
			break;
		}
		locations->refills[count++] = instruction->location.address;
	}
	vec_free(&listing.instructions);
}

static bool tests_for_large(const cs_insn *insn)
{
	const cs_x86_op *operands = insn->detail->x86.operands;

	return insn->id == X86_INS_CMP && operands[0].type == X86_OP_REG &&
	       operands[0].reg == X86_REG_RSI && operands[1].type == X86_OP_IMM &&
	       operands[1].imm == GHC_LARGE_WORDS - 1;
}

/* The first cheap instruction of allocateMightFail() that only a large request reaches. */
static uint64_t find_large_allocation(struct decoder *decoder)
{
	uint64_t at = function_named(decoder->file, "allocateMightFail");
	bool has_tested = false, is_large = false;

	for (int i = 0; at && i < MAX_PROLOGUE; i++) {
		const cs_insn *insn = decoder__at(decoder, at);

		if (!insn)
			break;
		if (is_large && is_emulated(insn))
			return at;
		at += insn->size;
		if (has_tested && (insn->id == X86_INS_JA || insn->id == X86_INS_JBE)) {
			at = insn->id == X86_INS_JA ? jump_target(insn) : at;
			is_large = true;
		} else if (insn->id != X86_INS_PUSH &&
			   !keeps_registers(insn, REG_BIT(DWARF_RDI) | REG_BIT(DWARF_RSI))) {
			break;
		}
		has_tested = tests_for_large(insn);
	}
	return 0;
}

/* Spares most files the search of their strings: a library has the runtime only by exporting it. */
static bool may_hold_runtime(struct elf_file *file)
{
	if (has_symbol(file, "stg_gc_noregs"))
		return true;
	return !elf_file__has_section(file, ".symtab") &&
	       !elf_file__has_section(file, ".gopclntab") &&
	       elf_file__has_section(file, ".eh_frame") &&
	       (elf_file__has_section(file, ".interp") ||
		!elf_file__has_section(file, ".gnu.version"));
}

bool ghc_find_locations(struct elf_file *file, struct ghc_locations *locations)
{
	uint64_t heading = may_hold_runtime(file) ? find_string_with(file, INFO_HEADING) : 0;
	struct c_code code;

	*locations = (struct ghc_locations){ 0 };
	if (!heading || !c_code__open(&code, file))
		return false;
	read_info(&code, heading, locations);
	if (locations->way[0]) {
		find_collection(&code, locations);
		if (ghc_is_threaded(locations))
			find_nonmoving_sync(&code, locations);
		else
			locations->start_sync = 0;
		find_counter(&code, locations);
		find_refills(&code.decoder, locations);
		locations->large_allocation = find_large_allocation(&code.decoder);
	}
	c_code__close(&code);
	return locations->way[0];
}

static void list_variables(void *file, struct message *request, struct message *answer)
{
	struct c_code code;
	references list;

	if (!c_code__open(&code, file))
		return;
	list = c_code__references(&code, c_code__only_user(&code, message__take_number(request)));
	vec_for_each(reference, &list) {
		if (reference->kind == REFERS_BY_LOAD || reference->kind == REFERS_BY_ADDRESS)
			message__put_number(answer, reference->target);
	}
	vec_free(&list);
	c_code__close(&code);
}

addresses ghc_find_thread_tables(struct elf_file *file, const struct ghc_locations *locations)
{
	struct message request = message__borrow(&locations->end_collection, sizeof(uint64_t));
	uint64_t variable = elf_file__symbol_address(file, "gc_threads");
	struct message answer = { 0 };
	addresses variables = { 0 };

	if (variable)
		vec_push(&variables, variable);
	else
		elf_file__ask(file, list_variables, &request, &answer, 64 << 10);
	while (answer.taken < answer.size && !answer.has_failed)
		vec_push(&variables, message__take_number(&answer));
	message__clear(&answer);
	return variables;
}

bool ghc_is_known(const struct ghc_locations *locations)
{
	return STARTS_WITH_ANY(locations->version, "8.10.", "9.0.", "9.2.", "9.4.", "9.6.", "9.8.",
			       "9.10.", "9.12.");
}

bool ghc_is_threaded(const struct ghc_locations *locations)
{
	return strstr(locations->way, "_thr");
}

bool ghc_is_profiled(const struct ghc_locations *locations)
{
	const char *mark = strstr(locations->way, "_p");

	return mark && (!mark[2] || mark[2] == '_');
}
