#include "target/derived_sections.h"

#include <dwarf.h>

#include "util/vec.h"

#define MAX_TAGS 256
#define MAX_BUCKETS (1 << 21)
#define MAX_CHAIN 1024

struct deriver {
	const struct elf_image *image;
	Elf64_Dyn tags[MAX_TAGS];
	VEC(Elf64_Shdr) sections;
	VEC(char) names;
};

/* The loadable segment that has a byte of the file at the address, or NULL. */
static const Elf64_Phdr *segment_at(const struct elf_image *image, uint64_t address)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type == PT_LOAD && address - segment->p_vaddr < segment->p_filesz)
			return segment;
	}
	return NULL;
}

static uint64_t offset_in(const Elf64_Phdr *segment, uint64_t address)
{
	return segment->p_offset + (address - segment->p_vaddr);
}

static bool read_at(const struct elf_image *image, uint64_t address, void *buffer, size_t size)
{
	const Elf64_Phdr *segment = segment_at(image, address);

	return segment && elf_image__read(image, offset_in(segment, address), buffer, size);
}

static void add_header(struct deriver *deriver, const char *name, Elf64_Shdr header)
{
	header.sh_name = (uint32_t)deriver->names.count;
	do
		vec_push(&deriver->names, *name);
	while (*name++);
	vec_push(&deriver->sections, header);
}

/* It ends with its segment at the latest. False if nothing is there. */
static bool add(struct deriver *deriver, const char *name, uint32_t type, uint64_t address,
		uint64_t size)
{
	const Elf64_Phdr *segment = segment_at(deriver->image, address);

	if (!segment || !size)
		return false;
	add_header(deriver, name,
		   (Elf64_Shdr){
			   .sh_type = type,
			   .sh_flags = SHF_ALLOC,
			   .sh_addr = address,
			   .sh_offset = offset_in(segment, address),
			   .sh_size = MIN(size, segment->p_filesz - (address - segment->p_vaddr)),
		   });
	return true;
}

/* 0 if there is no such tag. */
static uint64_t tag(const struct deriver *deriver, int64_t name)
{
	for (size_t i = 0; i < MAX_TAGS && deriver->tags[i].d_tag != DT_NULL; i++) {
		if (deriver->tags[i].d_tag == name)
			return deriver->tags[i].d_un.d_val;
	}
	return 0;
}

/* The last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(struct deriver *deriver, uint64_t address)
{
	uint32_t *buckets, last = 0, hash = 0;
	struct gnu_hash_header header;
	uint64_t buckets_at, chains_at;

	if (!read_at(deriver->image, address, &header, sizeof(header)) ||
	    header.buckets > MAX_BUCKETS)
		return 0;
	buckets_at = address + sizeof(header) + header.bloom_words * sizeof(uint64_t);
	chains_at = buckets_at + header.buckets * sizeof(*buckets);
	buckets = xcalloc(header.buckets, sizeof(*buckets));
	if (read_at(deriver->image, buckets_at, buckets, chains_at - buckets_at)) {
		for (uint32_t i = 0; i < header.buckets; i++)
			last = MAX(last, buckets[i]);
	}
	free(buckets);
	if (last < header.first_symbol)
		return header.first_symbol;
	for (uint64_t i = last - header.first_symbol, end = i + MAX_CHAIN; i < end; i++) {
		if (!read_at(deriver->image, chains_at + i * sizeof(hash), &hash, sizeof(hash)))
			break;
		if (!(hash & 1))
			continue;
		add(deriver, ".gnu.hash", SHT_GNU_HASH, address,
		    chains_at + (i + 1) * sizeof(hash) - address);
		return header.first_symbol + i + 1;
	}
	return 0;
}

/* No tag gives their number. */
static uint64_t count_symbols(struct deriver *deriver)
{
	uint32_t sizes[2]; /* of the buckets and the chains */

	if (tag(deriver, DT_GNU_HASH))
		return count_by_gnu_hash(deriver, tag(deriver, DT_GNU_HASH));
	if (tag(deriver, DT_HASH) &&
	    read_at(deriver->image, tag(deriver, DT_HASH), sizes, sizeof(sizes)))
		return sizes[1];
	return 0;
}

static void add_dynamic(struct deriver *deriver, const Elf64_Phdr *segment)
{
	uint32_t strings = (uint32_t)deriver->sections.count;
	uint64_t count;

	if (!elf_image__read(deriver->image, segment->p_offset, deriver->tags,
			     MIN(segment->p_filesz, sizeof(deriver->tags))) ||
	    !add(deriver, ".dynstr", SHT_STRTAB, tag(deriver, DT_STRTAB), tag(deriver, DT_STRSZ)))
		return;
	add(deriver, ".dynamic", SHT_DYNAMIC, segment->p_vaddr, segment->p_filesz);
	count = count_symbols(deriver);
	if (add(deriver, ".dynsym", SHT_DYNSYM, tag(deriver, DT_SYMTAB), count * sizeof(Elf64_Sym)))
		vec_last(&deriver->sections)->sh_link = strings;
	if (tag(deriver, DT_VERSYM))
		add(deriver, ".gnu.version", SHT_GNU_versym, tag(deriver, DT_VERSYM),
		    count * sizeof(Elf64_Versym));
	add(deriver, ".rela.dyn", SHT_RELA, tag(deriver, DT_RELA), tag(deriver, DT_RELASZ));
	add(deriver, ".rela.plt", SHT_RELA, tag(deriver, DT_JMPREL), tag(deriver, DT_PLTRELSZ));
}

static void add_unwind_table(struct deriver *deriver, const Elf64_Phdr *index)
{
	struct {
		uint8_t version, encoding, others[2];
		int32_t distance;
	} header;
	uint64_t start;

	if (!read_at(deriver->image, index->p_vaddr, &header, sizeof(header)) ||
	    header.encoding != (DW_EH_PE_pcrel | DW_EH_PE_sdata4))
		return;
	start = index->p_vaddr + offsetof(__typeof__(header), distance) + (uint64_t)header.distance;
	add(deriver, ".eh_frame_hdr", SHT_PROGBITS, index->p_vaddr, index->p_filesz);
	/* Up to the index if that follows it, and else up to the segment's end. */
	add(deriver, ".eh_frame", SHT_PROGBITS, start, index->p_vaddr - start);
}

/* Constants lie before the unwind table in its segment, which may hold the code too. */
static void add_loaded(struct deriver *deriver, const Elf64_Phdr *segment, uint64_t unwind_index)
{
	uint64_t start = segment->p_vaddr;

	if (segment->p_flags & PF_X)
		add(deriver, ".text", SHT_PROGBITS, start, segment->p_filesz);
	if (unwind_index - start < segment->p_filesz)
		add(deriver, ".rodata", SHT_PROGBITS, start, unwind_index - start);
	if (!(segment->p_flags & PF_W))
		return;
	add(deriver, ".data", SHT_PROGBITS, start, segment->p_filesz);
	if (segment->p_memsz > segment->p_filesz)
		add_header(deriver, ".bss",
			   (Elf64_Shdr){ .sh_type = SHT_NOBITS,
					 .sh_flags = SHF_ALLOC,
					 .sh_addr = start + segment->p_filesz,
					 .sh_size = segment->p_memsz - segment->p_filesz });
}

void elf_image__derive_sections(struct elf_image *image)
{
	const Elf64_Phdr *dynamic = elf_image__segment_of_type(image, PT_DYNAMIC);
	const Elf64_Phdr *index = elf_image__segment_of_type(image, PT_GNU_EH_FRAME);
	struct deriver deriver = { .image = image };

	/* They overlap, so the narrow ones come first. */
	add_header(&deriver, "", (Elf64_Shdr){ 0 });
	if (dynamic)
		add_dynamic(&deriver, dynamic);
	if (index)
		add_unwind_table(&deriver, index);
	for (size_t i = 0; i < image->segment_count; i++) {
		const Elf64_Phdr *segment = &image->segments[i];

		if (segment->p_type == PT_NOTE)
			add(&deriver, ".note", SHT_NOTE, segment->p_vaddr, segment->p_filesz);
		else if (segment->p_type == PT_INTERP)
			add(&deriver, ".interp", SHT_PROGBITS, segment->p_vaddr, segment->p_filesz);
	}
	for (size_t i = 0; i < image->segment_count; i++) {
		if (image->segments[i].p_type == PT_LOAD)
			add_loaded(&deriver, &image->segments[i], index ? index->p_vaddr : 0);
	}
	image->sections = deriver.sections.items;
	image->section_count = deriver.sections.count;
	image->section_names = deriver.names.items;
	image->section_names_size = deriver.names.count;
}
