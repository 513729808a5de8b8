/*
 * A sample is named up to a tenth of a second after it was taken. By then its class may have been
 * unloaded, and another put at the same address. So each sample carries the class epoch, which
 * changes before anything that is in use can be freed, and what is read counts only if the epoch
 * is still the sample's, or if the same thing was there before the sample was taken. Either way it
 * then holds for all of that epoch, with no more reading.
 */
#include "runtime/jvm/metadata.h"

#include <stdio.h>

#include "runtime/jvm/generated_names.h"
#include "stack/stack.h"
#include "util/clock.h"

/* About 4 MiB. When there are more, all are dropped, and those in use come back. */
#define MAX_KEPT 16384
#define MAX_NAME 512
#define MAX_LINE_TABLE 8192
#define HAS_LINE_TABLE 1 /* in ConstMethod::_flags, of 17 to 25 */

typedef bool read_fn(const struct jvm_vm *vm, uint64_t address, struct jvm_named *named);

static bool read_symbol(const struct jvm_vm *vm, uint64_t symbol, char text[MAX_NAME])
{
	size_t length = jvm_vm__field(vm, symbol, SYMBOL_LENGTH, 2);

	length = MIN(length, MAX_NAME - 1);
	text[length] = '\0';
	return length &&
	       memory_cache__read(vm->memory, symbol + vm->layout.values[SYMBOL_BODY], text,
				  length) &&
	       strlen(text) == length;
}

static bool read_constant(const struct jvm_vm *vm, uint64_t address, const struct jvm_struct *pool,
			  uint64_t index, char text[MAX_NAME])
{
	return index && index < jvm_struct__get(pool, POOL_LENGTH, 4) &&
	       read_symbol(vm, jvm_vm__word(vm, address + pool->size + index * sizeof(uint64_t)),
			   text);
}

static bool read_class(const struct jvm_vm *vm, uint64_t address, struct jvm_named *class)
{
	char internal[MAX_NAME], name[MAX_NAME];

	if (!read_symbol(vm, jvm_vm__field(vm, address, CLASS_NAME, 8), internal))
		return false;
	jvm_spell_class(internal, name, sizeof(name));
	class->name = xstrdup(name);
	return true;
}

/* The table follows the bytecode. Its length is not stored, but that of the whole is. */
static void read_lines(const struct jvm_vm *vm, uint64_t end, struct jvm_named *method)
{
	uint8_t table[MAX_LINE_TABLE];
	size_t size = MIN(end - method->bytecode.end, sizeof(table));
	struct jvm_stream stream = { table, table + size, jvm_vm__avoids_zero(vm), false };

	if (memory_cache__read(vm->memory, method->bytecode.end, table, size))
		jvm_stream__lines(&stream, &method->lines);
}

/* A class names its source without the folder, which is that of its package. */
static char *source_path(const char *internal_class, const char *file)
{
	int folder = (int)(lbasename(internal_class) - internal_class);

	return xasprintf("%.*s%s", folder, internal_class, file);
}

static bool read_method(const struct jvm_vm *vm, uint64_t address, struct jvm_named *method)
{
	uint64_t body_address = jvm_vm__field(vm, address, METHOD_BODY, 8), pool_address;
	char internal[MAX_NAME], class[MAX_NAME], text[MAX_NAME];
	struct jvm_struct body, pool;

	if (!jvm_vm__copy(vm, body_address, BODY_SIZE, &body))
		return false;
	pool_address = jvm_struct__get(&body, BODY_POOL, 8);
	if (!jvm_vm__copy(vm, pool_address, POOL_SIZE, &pool) ||
	    !read_symbol(vm,
			 jvm_vm__field(vm, jvm_struct__get(&pool, POOL_HOLDER, 8), CLASS_NAME, 8),
			 internal) ||
	    !read_constant(vm, pool_address, &pool, jvm_struct__get(&body, BODY_NAME, 2), text))
		return false;
	jvm_spell_class(internal, class, sizeof(class));
	jvm_stabilize_name(text);
	method->name = concat(class, ".", text, NULL);
	if (read_constant(vm, pool_address, &pool, jvm_struct__get(&pool, POOL_SOURCE_FILE, 2),
			  text))
		method->file = source_path(internal, text);
	method->pool_cache = jvm_struct__get(&pool, POOL_CACHE, 8);
	method->bytecode.start = body_address + body.size;
	method->bytecode.end = method->bytecode.start + jvm_struct__get(&body, BODY_CODE_SIZE, 2);
	if (jvm_struct__get(&body, BODY_FLAGS, 2) & HAS_LINE_TABLE)
		read_lines(vm,
			   body_address + jvm_struct__get(&body, BODY_WORDS, 4) * sizeof(uint64_t),
			   method);
	return true;
}

static void named__free(struct jvm_named *named)
{
	if (!named)
		return;
	free(named->name);
	free(named->file);
	vec_free(&named->lines);
	free(named);
}

static void drop_all(struct hashmap *kept)
{
	hashmap_for_each(entry, kept)
		named__free(entry->pointer);
	hashmap__clear(kept);
}

static bool is_same(const struct jvm_named *a, const struct jvm_named *b)
{
	return !strcmp(a->name, b->name) && a->pool_cache == b->pool_cache &&
	       a->bytecode.start == b->bytecode.start && a->bytecode.end == b->bytecode.end;
}

/* What is at the address now, or NULL. */
static struct jvm_named *refresh(const struct jvm_vm *vm, struct hashmap *kept, read_fn *read,
				 uint64_t address)
{
	struct jvm_named *known = hashmap__pointer(kept, address);
	struct jvm_named *fresh = xcalloc(1, sizeof(*fresh));

	if (!read(vm, address, fresh)) {
		named__free(fresh);
		return NULL;
	}
	if (known && is_same(known, fresh)) {
		named__free(fresh);
		return known;
	}
	if (kept->count >= MAX_KEPT)
		drop_all(kept);
	else
		named__free(known);
	fresh->first_read_ns = now_ns();
	hashmap__insert(kept, address)->pointer = fresh;
	return fresh;
}

static const struct jvm_named *find(const struct jvm_vm *vm, struct hashmap *kept, read_fn *read,
				    const struct snapshot *snapshot, uint64_t address)
{
	uint64_t epoch = ((const struct jvm_details *)snapshot->details)->class_epoch;
	struct jvm_named *named = hashmap__pointer(kept, address);

	if (named && named->was_in_use && named->used_in_epoch == epoch)
		return named;
	named = refresh(vm, kept, read, address);
	if (!named ||
	    (named->first_read_ns > snapshot->time_ns && jvm_vm__class_epoch(vm) != epoch))
		return NULL;
	named->was_in_use = true;
	named->used_in_epoch = epoch;
	return named;
}

const struct jvm_named *jvm_metadata__method(struct jvm_metadata *metadata,
					     const struct snapshot *snapshot, uint64_t address)
{
	return find(metadata->vm, &metadata->methods, read_method, snapshot, address);
}

const struct jvm_named *jvm_metadata__class(struct jvm_metadata *metadata,
					    const struct snapshot *snapshot, uint64_t address)
{
	return find(metadata->vm, &metadata->classes, read_class, snapshot, address);
}

void jvm_metadata__clear(struct jvm_metadata *metadata)
{
	drop_all(&metadata->methods);
	drop_all(&metadata->classes);
}
