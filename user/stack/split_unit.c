/* The strings, addresses and ranges that a split unit has by their index. */
#include <dwarf.h>

#include "stack/split_dwarf.h"

#define ADDRESS_SIZE 8
/* What a header of .debug_rnglists has after its length. */
#define RANGES_HEADER_REST 8

/* dwarf_attr() has checked that the value lies within its unit. */
static uint64_t raw_number(const Dwarf_Attribute *attribute, size_t size)
{
	uint64_t number = 0;

	memcpy(&number, attribute->valp, size);
	return number;
}

uint64_t section_offset_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	uint8_t size;

	if (!dwarf_attr(die, name, &attribute) ||
	    dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, NULL, NULL, &size))
		return 0;
	if (attribute.form == DW_FORM_data4 || attribute.form == DW_FORM_data8)
		return raw_number(&attribute, attribute.form == DW_FORM_data4 ? 4 : 8);
	return attribute.form == DW_FORM_sec_offset ? raw_number(&attribute, size) : 0;
}

/* 0 if the table is too short. */
static uint64_t item_of(struct dwarf_cursor table, uint64_t index, size_t size)
{
	dwarf_cursor__skip(&table, index > UINT32_MAX ? UINT64_MAX : index * size);
	return dwarf_cursor__fixed(&table, size);
}

const char *split_unit__string(const struct split_unit *unit, Dwarf_Attribute *attribute)
{
	struct dwarf_cursor text = unit->strings;
	Dwarf_Attribute as_number;
	Dwarf_Word index;

	if (!attribute)
		return NULL;
	as_number = *attribute;
	as_number.form = DW_FORM_udata;
	if (attribute->form >= DW_FORM_strx1 && attribute->form <= DW_FORM_strx4)
		index = raw_number(attribute, attribute->form - DW_FORM_strx1 + 1);
	else if ((attribute->form != DW_FORM_strx && attribute->form != DW_FORM_GNU_str_index) ||
		 dwarf_formudata(&as_number, &index))
		return dwarf_formstring(attribute);
	/* A view ends each section with a NUL. */
	return dwarf_cursor__skip(&text, item_of(unit->string_offsets, index, unit->offset_size))
		       ? (const char *)text.at
		       : NULL;
}

static bool is_address_index(unsigned int form)
{
	return form == DW_FORM_GNU_addr_index || form == DW_FORM_addrx ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

/* A constant counts from `from`. */
static bool address_of(const struct split_unit *unit, Dwarf_Die *die, unsigned int name,
		       Dwarf_Addr from, Dwarf_Addr *address)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(die, name, &attribute), &number))
		return false;
	*address = is_address_index(attribute.form) ? item_of(unit->addresses, number, ADDRESS_SIZE)
						    : from + number;
	return true;
}

static uint64_t start_of_list(const struct split_unit *unit, Dwarf_Die *die)
{
	struct dwarf_cursor offsets = unit->ranges;
	Dwarf_Attribute attribute;
	Dwarf_Word index;

	if (dwarf_whatform(dwarf_attr(die, DW_AT_ranges, &attribute)) != DW_FORM_rnglistx ||
	    dwarf_formudata(&attribute, &index))
		return section_offset_of(die, DW_AT_ranges);
	dwarf_cursor__offset_size(&offsets);
	dwarf_cursor__skip(&offsets, RANGES_HEADER_REST);
	return (uint64_t)(offsets.at - unit->ranges.at) +
	       item_of(offsets, index, unit->offset_size);
}

/* These two return false at the list's end. A change of base is an empty range. */
static bool take_pair(struct dwarf_cursor *list, Dwarf_Addr *base, struct address_range *range)
{
	uint64_t first = dwarf_cursor__fixed(list, ADDRESS_SIZE);
	uint64_t second = dwarf_cursor__fixed(list, ADDRESS_SIZE);

	if (first == UINT64_MAX)
		*base = second;
	else
		*range = (struct address_range){ *base + first, *base + second };
	return first || second;
}

static uint64_t take_indexed(const struct split_unit *unit, struct dwarf_cursor *list)
{
	return item_of(unit->addresses, dwarf_cursor__leb128(list), ADDRESS_SIZE);
}

/* A split file has no relocations, and so no entry with an address in it. */
static bool take_entry(const struct split_unit *unit, struct dwarf_cursor *list, Dwarf_Addr *base,
		       struct address_range *range)
{
	switch (dwarf_cursor__fixed(list, 1)) {
	case DW_RLE_base_addressx:
		*base = take_indexed(unit, list);
		return true;
	case DW_RLE_startx_endx:
		range->start = take_indexed(unit, list);
		range->end = take_indexed(unit, list);
		return true;
	case DW_RLE_startx_length:
		range->start = take_indexed(unit, list);
		range->end = range->start + dwarf_cursor__leb128(list);
		return true;
	case DW_RLE_offset_pair:
		range->start = *base + dwarf_cursor__leb128(list);
		range->end = *base + dwarf_cursor__leb128(list);
		return true;
	default:
		return false;
	}
}

ptrdiff_t split_unit__ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t position,
			     Dwarf_Addr *base, Dwarf_Addr *start, Dwarf_Addr *end)
{
	struct dwarf_cursor list = unit->ranges;
	struct address_range range = { 0 };
	bool is_taken;

	if (!dwarf_hasattr(die, DW_AT_ranges))
		return !position && address_of(unit, die, DW_AT_low_pc, 0, start) &&
		       address_of(unit, die, DW_AT_high_pc, *start, end);
	if (!position)
		*base = unit->base;
	dwarf_cursor__skip(&list, position ? (uint64_t)position : start_of_list(unit, die));
	is_taken = unit->version < 5 ? take_pair(&list, base, &range)
				     : take_entry(unit, &list, base, &range);
	*start = range.start;
	*end = range.end;
	return is_taken && !list.has_failed ? list.at - unit->ranges.at : 0;
}
