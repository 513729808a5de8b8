/* Which of a file's C functions refer to what, where there are no symbols to go by. */
#pragma once

#include "arch/x86_64/decoder.h"
#include "target/eh_frame.h"
#include "target/strings.h"

struct reference {
	enum reference_kind {
		REFERS_BY_CALL, /* or by a jump out of the function */
		REFERS_BY_ADDRESS,
		REFERS_BY_LOAD,
		REFERS_BY_STORE,
	} kind;
	uint64_t target;
};

typedef VEC(struct reference) references;
typedef VEC(uint64_t) addresses;

/* The functions of .eh_frame. */
struct c_code {
	struct decoder decoder;
	address_ranges functions;
	VEC(uint8_t) bytes; /* of each in turn */
};

bool c_code__open(struct c_code *code, struct elf_file *file);
void c_code__close(struct c_code *code);

/* In the order of its instructions. Empty for address 0. The caller frees it. */
references c_code__references(struct c_code *code, uint64_t function);
bool references__hold(const references *list, uint64_t target);
/* The functions that refer to the target. The caller frees it. */
addresses c_code__users(struct c_code *code, uint64_t target);
/* 0 unless there is exactly one. */
uint64_t c_code__only_user(struct c_code *code, uint64_t target);

/* The fixed address that the instruction reads, writes or loads into a register; or 0. */
uint64_t address_used_by(const cs_insn *insn);
/* Whether the instruction there loads the address of a string that starts with the text. */
bool loads_text(struct decoder *decoder, uint64_t address, const char *text);
