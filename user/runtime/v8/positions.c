/*
 * The compilers put their slow paths after the body, and most give them no entry in the table. The
 * entry before such a call is that of some other code. But the path jumps back to where it is
 * needed, and an allocation is followed there by the store of the object's map, which has an entry.
 */
#include "runtime/v8/positions.h"

#include "arch/x86_64/decoder.h"

#define MAX_STRAIGHT_RUN 256
#define MAX_WAY_BACK 64
#define MAX_WAY_TO_MAP 8

struct entry {
	uint64_t offset;
	uint64_t position;
};

struct code_reader {
	const struct v8_positions *positions;
	struct decoder decoder;
	uint64_t at;
};

static bool take_varint(const uint8_t **at, const uint8_t *end, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; *at < end && shift < 64; shift += 7) {
		*value |= (uint64_t)(**at & 0x7f) << shift;
		if (!(*(*at)++ & 0x80))
			return true;
	}
	return false;
}

/* src/codegen/source-position-table.cc: differences, with flags or signs in their lowest bits. */
static struct entry entry_before(const struct v8_positions *positions, uint64_t offset)
{
	const uint8_t *at = positions->table, *end = at + positions->table_size;
	struct entry entry = { 0 };
	uint64_t step, change;

	while (at < end) {
		if (!take_varint(&at, end, &step) || !take_varint(&at, end, &change))
			return (struct entry){ 0 };
		step >>= positions->has_flag_bits ? 2 : 1;
		if (entry.offset + step >= offset)
			break;
		entry.offset += step;
		entry.position += change >> 1 ^ -(change & 1);
	}
	return entry;
}

int v8_positions__of_call(const struct v8_positions *positions, uint32_t offset)
{
	return v8_inlining_of(entry_before(positions, offset).position);
}

/* NULL where the flow does not go on to the next instruction or to a fixed place. */
static const cs_insn *next(struct code_reader *reader)
{
	size_t size = reader->positions->code_size;
	cs_insn *insn = reader->decoder.insn;
	const uint8_t *bytes;

	if (reader->at >= size)
		return NULL;
	bytes = reader->positions->code + reader->at;
	size -= reader->at;
	if (!cs_disasm_iter(reader->decoder.handle, &bytes, &size, &reader->at, insn) ||
	    insn->id == X86_INS_RET || insn->id == X86_INS_INT3 ||
	    (insn->id == X86_INS_JMP && !jump_target(insn)))
		return NULL;
	return insn;
}

static bool runs_straight(struct code_reader *reader, uint64_t from, uint64_t to)
{
	reader->at = from;
	for (int i = 0; i < MAX_STRAIGHT_RUN && reader->at < to; i++) {
		const cs_insn *insn = next(reader);

		if (!insn || insn->id == X86_INS_JMP)
			return false;
	}
	return reader->at == to;
}

/* 0 if there is no such jump. */
static uint64_t find_way_back(struct code_reader *reader, uint64_t from)
{
	reader->at = from;
	for (int i = 0; i < MAX_WAY_BACK; i++) {
		const cs_insn *insn = next(reader);

		if (!insn || insn->id == X86_INS_CALL)
			break;
		if (insn->id == X86_INS_JMP)
			return jump_target(insn) < from ? jump_target(insn) : 0;
	}
	return 0;
}

/* A pointer to an object is its address plus 1. */
static bool stores_map(const cs_insn *insn)
{
	const cs_x86_op *to = &insn->detail->x86.operands[0];

	return insn->id == X86_INS_MOV && to->type == X86_OP_MEM && !to->mem.index &&
	       to->mem.disp == -1;
}

static uint64_t find_first_use(struct code_reader *reader, uint64_t from)
{
	reader->at = from;
	for (int i = 0; i < MAX_WAY_TO_MAP; i++) {
		const cs_insn *insn = next(reader);

		if (!insn || insn->id == X86_INS_CALL || jump_target(insn))
			break;
		if (stores_map(insn))
			return insn->address;
	}
	return from;
}

int v8_positions__of_slow_path(const struct v8_positions *positions, uint32_t offset)
{
	struct entry entry = entry_before(positions, offset);
	struct code_reader reader = { .positions = positions };
	uint64_t back;

	if (!decoder__open(&reader.decoder, NULL))
		return -1;
	if (!runs_straight(&reader, entry.offset, offset)) {
		back = find_way_back(&reader, offset);
		entry = entry_before(positions, back ? find_first_use(&reader, back) + 1 : 0);
	}
	decoder__close(&reader.decoder);
	return v8_inlining_of(entry.position);
}
