/*
 * A note holds three addresses (the probe, .stapsdt.base as it was linked, the semaphore) and three
 * strings: provider, name and arguments. An argument is SIZE@OPERAND, in the assembler's syntax.
 */
#include "target/usdt.h"

#include "target/elf_image.h"

#define NT_STAPSDT 3
#define MAX_NOTES_SIZE (4 << 20)
#define MAX_LOCATIONS 1024
#define MAX_ARG_LENGTH 63

static struct usdt_arg parse_arg(const char *text)
{
	struct usdt_arg arg = { .kind = USDT_ARG_UNSUPPORTED, .size = 8 };

	if (strchr(text, '@')) {
		/* A minus sign marks a signed argument. */
		text += text[0] == '-';
		if (!text[0] || !strchr("1248", text[0]) || text[1] != '@')
			return arg;
		arg.size = (uint8_t)(text[0] - '0');
		text += 2;
	}
	usdt_parse_operand(text, &arg);
	return arg;
}

/* A space within brackets does not end it. */
static size_t arg_length(const char *text)
{
	size_t length = strcspn(text, " [");

	if (text[length] == '[')
		length += strcspn(text + length, "]");
	return length + strcspn(text + length, " ");
}

static void parse_args(const char *text, struct usdt_location *location)
{
	while (*(text += strspn(text, " ")) && location->arg_count < USDT_MAX_ARGS) {
		size_t length = arg_length(text);
		char arg[MAX_ARG_LENGTH + 1] = "";

		if (length <= MAX_ARG_LENGTH)
			memcpy(arg, text, length);
		location->args[location->arg_count++] = parse_arg(arg);
		text += length;
	}
}

static bool is_named(const char *probe, const char *provider, const char *name)
{
	size_t length = strlen(provider);

	return !strncmp(probe, provider, length) && probe[length] == ':' &&
	       !strcmp(probe + length + 1, name);
}

static bool parse_note(const struct elf_note *note, const char *probe, const Elf64_Shdr *base,
		       struct usdt_location *location)
{
	struct {
		uint64_t probe, base, semaphore;
	} addresses;
	const char *strings[3];
	size_t at = sizeof(addresses);
	uint64_t shift;

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
		if (at >= note->size || !memchr(note->data + at, '\0', note->size - at))
			return false;
		strings[i] = note->data + at;
		at += strlen(strings[i]) + 1;
	}
	if (note->type != NT_STAPSDT || !is_named(probe, strings[0], strings[1]))
		return false;
	memcpy(&addresses, note->data, sizeof(addresses));
	/* Prelinking moves the code and leaves the notes as they were. */
	shift = base && addresses.base ? base->sh_addr - addresses.base : 0;
	*location = (struct usdt_location){
		.address = addresses.probe + shift,
		.semaphore = addresses.semaphore ? addresses.semaphore + shift : 0,
	};
	parse_args(strings[2], location);
	return true;
}

void usdt_find(struct elf_file *file, const char *probe, usdt_locations *locations)
{
	const struct elf_image *image = elf_file__part(file, ELF_PART_MAIN);
	const Elf64_Shdr *section = elf_image__section(image, ".note.stapsdt");
	const Elf64_Shdr *base = elf_image__section(image, ".stapsdt.base");
	char *notes = elf_image__load(image, section, MAX_NOTES_SIZE);
	size_t limit = locations->count + MAX_LOCATIONS;
	struct elf_note note;
	size_t position = 0;

	while (notes && locations->count < limit &&
	       elf_note__next(&note, "stapsdt", notes, section->sh_size, &position)) {
		struct usdt_location location;
		uint64_t offset;

		/* The linker leaves the notes of functions that it discards, at address 0. */
		if (parse_note(&note, probe, base, &location) && location.address &&
		    elf_file__offset_of(file, location.address, &offset))
			vec_push(locations, location);
	}
	free(notes);
}
