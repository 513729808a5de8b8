#include "runtime/jvm/continuations.h"

#include "arch/x86_64/decoder.h"

#define CHUNK "_ZN26jdk_internal_vm_StackChunk"
#define ENTRY_FOR_CONTINUATION                                                                     \
	"_ZN12Continuation39get_continuation_entry_for_continuationEP10JavaThreadP7oopDesc"
#define MAX_INSTRUCTIONS 32

static const char *const symbols[JVM_CHUNK_GLOBAL_COUNT] = {
	[JVM_CHUNK_TAIL] = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
	[JVM_CHUNK_PARENT] = CHUNK "14_parent_offsetE",
	[JVM_CHUNK_SP] = CHUNK "10_sp_offsetE",
	[JVM_CHUNK_SIZE] = CHUNK "12_size_offsetE",
	[JVM_CHUNK_STACK] = "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
	[JVM_USES_NARROW_OOPS] = "UseCompressedOops",
	[JVM_CHUNK_BOTTOM] = CHUNK "14_bottom_offsetE",
	[JVM_CHUNK_ARGUMENTS] = CHUNK "15_argsize_offsetE",
	[JVM_COLOR_SHIFT] = "ZPointerLoadShift",
};

/*
 * No table of 21 describes JavaThread::_cont_entry or ContinuationEntry::_cont. This function loads
 * the one from its first argument, and compares the other with its second.
 */
static void find_entry(struct elf_file *file, struct jvm_state *reader)
{
	uint64_t at = elf_file__symbol_address(file, ENTRY_FOR_CONTINUATION);
	struct decoder decoder;
	uint16_t entry = 0;

	if (!at || !decoder__open(&decoder, file))
		return;
	for_each_instruction(insn, &decoder, at, MAX_INSTRUCTIONS)
	{
		const cs_x86_op *operands = insn->detail->x86.operands;
		const cs_x86_op *memory = &operands[operands[0].type != X86_OP_MEM];
		const cs_x86_op *other = &operands[operands[0].type == X86_OP_MEM];

		if (insn->detail->x86.op_count != 2 || memory->type != X86_OP_MEM ||
		    other->type != X86_OP_REG)
			continue;
		if (insn->id == X86_INS_MOV && memory->mem.base == X86_REG_RDI && !entry)
			entry = (uint16_t)memory->mem.disp;
		if (insn->id == X86_INS_CMP && other->reg == X86_REG_RSI && !reader->thread_entry) {
			reader->thread_entry = entry;
			reader->entry_continuation = (uint16_t)memory->mem.disp;
		}
	}
	decoder__close(&decoder);
}

void jvm_find_continuations(struct elf_file *file, struct jvm_facts *jvm)
{
	uint32_t *globals = jvm->reader.chunk_globals;
	bool is_known = true;

	jvm->continuation_return =
		elf_file__symbol_address(file, "_ZN17ContinuationEntry10_return_pcE");
	jvm->thaw_return =
		elf_file__symbol_address(file, "_ZN12StubRoutines19_cont_returnBarrierE");
	globals[JVM_NARROW_OOP_BASE] = (uint32_t)jvm->layout.entries[NARROW_OOP_BASE];
	globals[JVM_NARROW_OOP_SHIFT] = (uint32_t)jvm->layout.entries[NARROW_OOP_SHIFT];
	for (int i = 0; i < JVM_CHUNK_GLOBAL_COUNT; i++) {
		if (symbols[i])
			globals[i] = (uint32_t)elf_file__symbol_address(file, symbols[i]);
		is_known &= globals[i] || i >= JVM_CHUNK_BOTTOM;
	}
	if (is_known && (globals[JVM_CHUNK_BOTTOM] || globals[JVM_CHUNK_ARGUMENTS]))
		find_entry(file, &jvm->reader);
}
