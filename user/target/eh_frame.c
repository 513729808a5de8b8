/* libdw splits the section into entries, but has no call for the addresses that an FDE covers. */
#include "target/eh_frame.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

#include "util/hashmap.h"
#include "util/search.h"

#define MAX_EH_FRAME_SIZE (128 << 20)
#define FORMAT_MASK 0x0f

/* 0 for the formats of varying size, which no toolchain uses for addresses. */
static size_t encoded_size(uint8_t encoding)
{
	switch (encoding & FORMAT_MASK) {
	case DW_EH_PE_udata4:
	case DW_EH_PE_sdata4:
		return 4;
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return 8;
	default:
		return 0;
	}
}

static uint64_t decode(const uint8_t *bytes, uint8_t encoding)
{
	uint64_t value = 0;

	memcpy(&value, bytes, encoded_size(encoding));
	return (encoding & FORMAT_MASK) == DW_EH_PE_sdata4 ? (uint64_t)(int32_t)value : value;
}

/* How the FDEs of this CIE encode addresses, or DW_EH_PE_omit. */
static uint8_t address_encoding(const Dwarf_CIE *cie, const uint8_t *section_end)
{
	size_t at = 0, size = cie->augmentation_data_size;
	uint8_t encoding = DW_EH_PE_absptr;

	if (cie->augmentation[0] != 'z')
		return cie->augmentation[0] ? DW_EH_PE_omit : encoding;
	if (cie->augmentation_data > section_end ||
	    size > (size_t)(section_end - cie->augmentation_data))
		return DW_EH_PE_omit;
	for (const char *letter = cie->augmentation + 1; *letter; letter++) {
		/* These have no data. The last two are arm64's. */
		if (strchr("SBG", *letter))
			continue;
		if (at >= size)
			return DW_EH_PE_omit;
		if (*letter == 'R')
			encoding = cie->augmentation_data[at++];
		else if (*letter == 'L')
			at++;
		else if (*letter == 'P' && encoded_size(cie->augmentation_data[at]))
			at += 1 + encoded_size(cie->augmentation_data[at]);
		else
			return DW_EH_PE_omit;
	}
	return encoding;
}

static size_t address_size(uint8_t encoding)
{
	unsigned int base = encoding & ~FORMAT_MASK;

	return base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel ? encoded_size(encoding) : 0;
}

/* `address` is where the FDE's first field is loaded. */
static bool decode_range(const Dwarf_FDE *fde, uint8_t encoding, uint64_t address,
			 struct address_range *range)
{
	size_t size = address_size(encoding);

	if (!size || fde->end - fde->start < (ptrdiff_t)(2 * size))
		return false;
	range->start = decode(fde->start, encoding) + (encoding & DW_EH_PE_pcrel ? address : 0);
	range->end = range->start + decode(fde->start + size, encoding);
	return range->start < range->end;
}

void eh_frame_list_functions(const struct elf_image *image, address_ranges *functions)
{
	const Elf64_Shdr *section = elf_image__section(image, ".eh_frame");
	uint8_t *bytes = elf_image__load(image, section, MAX_EH_FRAME_SIZE);
	Elf_Data data = { .d_buf = bytes, .d_type = ELF_T_BYTE, .d_version = EV_CURRENT };
	struct hashmap encodings = { 0 }; /* by the CIE's offset */
	Dwarf_CFI_Entry entry;
	Dwarf_Off next;

	if (!bytes)
		return;
	data.d_size = section->sh_size;
	for (Dwarf_Off at = 0;
	     !dwarf_next_cfi(image->header.e_ident, &data, true, at, &next, &entry) && next > at;
	     at = next) {
		const struct hashmap_entry *encoding;
		struct address_range range;

		if (dwarf_cfi_cie_p(&entry)) {
			hashmap__insert(&encodings, at)->value =
				address_encoding(&entry.cie, bytes + data.d_size);
			continue;
		}
		encoding = hashmap__find(&encodings, entry.fde.CIE_pointer);
		if (encoding && decode_range(&entry.fde, (uint8_t)encoding->value,
					     section->sh_addr + (entry.fde.start - bytes), &range))
			vec_push(functions, range);
	}
	vec_sort_by(functions, start);
	hashmap__clear(&encodings);
	free(bytes);
}
