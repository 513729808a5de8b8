/*
 * How to get from a frame to its caller, for one address. The CFA is the stack pointer as it was
 * before the call. Nearly all code needs only "the CFA is a register plus an offset, and registers
 * are saved near it", which takes a few loads; the rest keeps DWARF's expressions.
 */
#pragma once

#include <elfutils/libdw.h>

#include "sandbox/message.h"
#include "stack/machine.h"

enum rule_kind {
	RULE_NONE,
	RULE_ROOT, /* the first frame of a thread */
	RULE_OFFSETS,
	RULE_DWARF,
};

/* An expression for each register of the caller, which may be empty, and last one for the CFA. */
struct rule_program {
	uint8_t lengths[REGISTER_COUNT + 1];
	Dwarf_Op ops[];
};

struct rule {
	uint8_t kind;
	uint8_t cfa_register;
	bool is_signal_frame; /* its caller was interrupted, and made no call */
	bool is_inferred;     /* no table vouches for it, so check where it leads */
	bool is_loose;	      /* its slots are right, but the true CFA may be higher */
	int32_t cfa_offset;
	register_set
		saved; /* the registers that have a slot; other callee-saved ones are unchanged */
	register_set lost; /* except for these */
	union {
		int16_t slots[REGISTER_COUNT]; /* from the CFA */
		struct rule_program *program;  /* of RULE_DWARF */
	};
};

void rule__from_dwarf(struct rule *rule, Dwarf_Frame *frame);
void rule__clear(struct rule *rule);
void rule__put(const struct rule *rule, struct message *message);
/* It is safe to apply, whatever the message holds. */
void rule__take(struct rule *rule, struct message *message);
/* False if the slot is too far away. */
bool rule__save(struct rule *rule, unsigned int reg, int64_t slot);
/* False if it needs a register that is not known, or memory that is not in the snapshot. */
bool rule__apply(const struct rule *rule, const struct machine *callee, struct machine *caller);
