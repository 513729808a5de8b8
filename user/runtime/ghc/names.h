/* From GHC's symbols to the names in the source. */
#pragma once

#include "stack/language.h"

#define MAX_GHC_NAME 512

struct ghc_name {
	char text[MAX_GHC_NAME]; /* Data.Map.Internal.insert */
	size_t module_length;
};

/* From containerszm0zi6_DataziMapziInternal_insert_info. False if it is not Haskell code's. */
bool ghc_parse_symbol(const char *symbol, struct ghc_name *name);
/* newByteArray# from stg_newByteArrayzh. False if it is no primitive's. */
bool ghc_parse_primitive(const char *symbol, char name[MAX_GHC_NAME]);
/* From containers-0.6:Data.Map.Internal.Bin. The runtime's own constructors have no module. */
void ghc_parse_constructor(const char *description, struct ghc_name *name);
/* Main.(local), for code between two symbols of that module. */
bool ghc_name_by_neighbours(struct elf_file *file, uint64_t address, struct ghc_name *name);
/* Whether the address is known to be in the runtime's own Cmm code. */
bool ghc_is_runtime_code(struct elf_file *file, uint64_t address);

void ghc_name_code(void *context, struct elf_file *file, uint64_t address,
		   const struct named_frame *usual, struct frame_sink *sink);
bool ghc_is_internal(const char *name);
