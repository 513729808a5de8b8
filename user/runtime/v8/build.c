/*
 * Node's V8 has constants for post-mortem debuggers, named v8dbg_*. They give most of the layout,
 * and confirm the offsets that have stayed the same in every known version.
 */
#include "runtime/v8/build.h"

#include <stdio.h>

#include "arch/x86_64/decoder.h"
#include "runtime/runtime.h"
#include "runtime/v8/memory.h"

#define ADVANCE_IN_SPACE "_ZN2v88internal19SpaceWithLinearArea26AdvanceAllocationObserversEv"
#define ADVANCE_IN_ALLOCATOR "_ZN2v88internal13MainAllocator26AdvanceAllocationObserversEv"
#define SET_GC_STATE "_ZN2v88internal4Heap10SetGCStateENS1_9HeapStateE"
#define POLICY_ALLOCATOR 8 /* AllocatorPolicy::allocator_, in src/heap/main-allocator.h */
#define MAX_MEMBER_OFFSET 4096
#define MAX_DECODED 24

struct constants {
	struct elf_file *file;
	bool has_failed;
};

static bool read_int(struct elf_file *file, const char *name, int32_t *value)
{
	return read_variable(file, name, value, sizeof(*value));
}

static bool find_constant(struct elf_file *file, const char *name, int32_t *value)
{
	char symbol[128];

	snprintf(symbol, sizeof(symbol), "v8dbg_%s", name);
	return read_int(file, symbol, value);
}

/* By the first of its names that the build has. */
static uint16_t first_of(struct constants *constants, const char *const *names)
{
	int32_t value;

	for (; *names; names++) {
		if (find_constant(constants->file, *names, &value) && value == (uint16_t)value)
			return (uint16_t)value;
	}
	constants->has_failed = true;
	return 0;
}

#define constant(constants, ...) first_of(constants, (const char *const[]){ __VA_ARGS__, NULL })

static bool has_usual_offsets(struct elf_file *file)
{
	static const struct {
		const char *name;
		int32_t value;
	} usual[] = {
		{ "TaggedSize", V8_WORD },
		{ "SmiShiftSize", 31 },
		{ "off_fp_context", -V8_WORD },
		{ "off_fp_function", -2 * V8_WORD },
		{ "FirstNonstringType", V8_FIRST_NONSTRING },
		{ "OneByteStringTag", V8_ONE_BYTE },
		{ "ThinStringTag", V8_THIN },
		{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
		{ "class_String__length__int32_t", V8_STRING_LENGTH },
		{ "class_SeqOneByteString__chars__char", V8_STRING_BODY },
		{ "class_Script__source__Object", V8_SCRIPT_SOURCE },
		{ "class_Script__name__Object", V8_SCRIPT_NAME },
		{ "class_Script__line_ends__Object", V8_SCRIPT_ID - V8_WORD },
		{ "scopeinfo_idx_ncontextlocals", V8_SCOPE_LOCAL_COUNT / V8_WORD - 1 },
	};
	int32_t value;

	for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
		if (!find_constant(file, usual[i].name, &value) || value != usual[i].value)
			return false;
	}
	return true;
}

static bool read_layout(struct v8_build *build, struct elf_file *file)
{
	struct constants all = { file, false };
	struct v8_layout *layout = &build->state.layout;
	uint16_t first_local = constant(&all, "scopeinfo_idx_first_vars");
	uint16_t script =
		constant(&all, "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
			 "class_SharedFunctionInfo__script__Tagged_HeapObject_");

	*layout = (struct v8_layout){
		.types[V8_SHARED] =
			constant(&all, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		.types[V8_SCOPE] = constant(&all, "type_ScopeInfo__SCOPE_INFO_TYPE"),
		.types[V8_SCRIPT] = constant(&all, "type_Script__SCRIPT_TYPE"),
		.types[V8_DEBUG_INFO] = constant(&all, "type_DebugInfo__DEBUG_INFO_TYPE"),
		.types[V8_PLAIN_NAME] = V8_ONE_BYTE,
		.function_shared = constant(&all, "class_JSFunction__shared__SharedFunctionInfo"),
		.shared_name = constant(
			&all, "class_SharedFunctionInfo__name_or_scope_info__Object",
			"class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
			"class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"),
		.scope_locals = (uint16_t)((first_local + 1) * V8_WORD),
	};
	build->wasm_frame = constant(&all, "frametype_WasmFrame");
	return !all.has_failed && has_usual_offsets(file) &&
	       (layout->shared_name == V8_SHARED_NAME ||
		layout->shared_name == V8_SHARED_LATE_NAME) &&
	       script == layout->shared_name + 2 * V8_WORD;
}

/* Code and InstructionStream, in src/objects/code.h. They changed too often to go by neighbours. */
static void read_code_layout(struct v8_build *build, struct elf_file *file)
{
	struct constants all = { file, false };
	struct v8_code_layout code = { .code_type = constant(&all, "type_Code__CODE_TYPE") };

	if (build->release == V8_RELEASE(10, 2)) {
		code.holder_type = code.code_type;
		code.header_size = constant(&all, "class_Code__instruction_start__uintptr_t");
		code.code_size = constant(&all, "class_Code__instruction_size__int");
		code.code_deopt_data = 16;
		code.literals = 2;
		code.shared = 6;
		code.inlinings = 7;
	} else {
		code.holder_type =
			constant(&all, "type_InstructionStream__INSTRUCTION_STREAM_TYPE");
		code.holder_code = V8_WORD;
		code.literals = constant(&all, "DeoptimizationDataLiteralArrayIndex");
		code.shared = constant(&all, "DeoptimizationDataSharedFunctionInfoIndex",
				       "DeoptimizationDataWrappedSharedFunctionInfoIndex");
		code.inlinings = constant(&all, "DeoptimizationDataInliningPositionsIndex");
	}
	switch (build->release) {
	case V8_RELEASE(10, 2):
		break;
	case V8_RELEASE(11, 3):
		code.code_deopt_data =
			constant(&all, "class_Code__deoptimization_data__FixedArray");
		code.code_start = 40;
		code.code_size = 56;
		break;
	case V8_RELEASE(14, 6):
		code.has_flag_bits = true;
		/* fall through */
	case V8_RELEASE(12, 4):
	case V8_RELEASE(13, 6):
		code.code_deopt_data = V8_WORD;
		code.code_start = constant(&all, "class_Code__instruction_start__Address");
		code.code_size = constant(&all, "class_Code__instruction_size__int");
		break;
	default:
		return;
	}
	code.code_positions = code.code_deopt_data + V8_WORD;
	if (!all.has_failed)
		build->code = code;
}

/* The offset of the first member of that size that the method loads or stores; or 0. */
static uint32_t find_first_member(struct elf_file *file, const char *method, uint8_t size)
{
	struct elf_symbol symbol;
	struct decoder decoder;
	uint32_t offset = 0;

	if (!elf_file__symbol(file, method, &symbol) || !decoder__open(&decoder, file))
		return 0;
	for_each_instruction(insn, &decoder, symbol.address, MAX_DECODED)
	{
		const cs_x86_op *operands = insn->detail->x86.operands;
		const cs_x86_op *member = &operands[operands[0].type != X86_OP_MEM];

		if (offset || insn->address - symbol.address >= symbol.size)
			break;
		if (insn->id == X86_INS_MOV && member->type == X86_OP_MEM && member->size == size &&
		    member->mem.base == X86_REG_RDI && !member->mem.index && member->mem.disp > 0 &&
		    member->mem.disp < MAX_MEMBER_OFFSET)
			offset = (uint32_t)member->mem.disp;
	}
	decoder__close(&decoder);
	return offset;
}

/* No constant has these offsets, which depend on the C++ library. The reader checks each area. */
static void find_area(struct v8_state *state, struct elf_file *file)
{
	state->area_offset = find_first_member(file, ADVANCE_IN_ALLOCATOR, V8_WORD);
	if (state->area_offset) {
		state->allocator_offset = POLICY_ALLOCATOR;
		return;
	}
	state->gc_state_offset = find_first_member(file, SET_GC_STATE, sizeof(uint32_t));
	if (state->gc_state_offset)
		state->area_offset = find_first_member(file, ADVANCE_IN_SPACE, V8_WORD);
}

bool v8_build__read(struct v8_build *build, struct elf_file *file, char *version, size_t size)
{
	int32_t major, minor, number, patch;

	*build = (struct v8_build){ 0 };
	if (!read_int(file, "_ZN2v88internal7Version6major_E", &major) ||
	    !read_int(file, "_ZN2v88internal7Version6minor_E", &minor) ||
	    !read_int(file, "_ZN2v88internal7Version6build_E", &number) ||
	    !read_int(file, "_ZN2v88internal7Version6patch_E", &patch))
		return false;
	snprintf(version, size, "%d.%d.%d.%d", major, minor, number, patch);
	build->release = V8_RELEASE((uint32_t)major, (uint32_t)minor);
	if (build->release < V8_OLDEST || build->release > V8_NEWEST)
		return true;
	build->state.is_known = true;
	find_area(&build->state, file);
	build->state.has_layout = read_layout(build, file);
	if (build->state.has_layout)
		read_code_layout(build, file);
	return true;
}
