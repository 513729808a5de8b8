/*
 * pprof. Protocol buffers that follow one another read as one, so each sample, location and
 * function is written as it comes, as a profile of its own, and the whole never has to be in
 * memory.
 */
#include <math.h>

#include "digest/caveats.h"
#include "pprof.pb-c.h"
#include "profile/censuses.h"
#include "report/report.h"
#include "util/gzip.h"
#include "util/text.h"

#define MAX_VALUES 4
#define MAX_LABELS 8
#define MAX_INLINED 64
/* Each module gets a range of addresses of its own, and code without one the range before them. */
#define MODULE_SHIFT 40
#define MODULE_RANGES (1U << 22)
#define MODULE_SIZE (UINT64_C(1) << MODULE_SHIFT)

struct writer {
	ProtobufCBuffer buffer; /* first */
	gzFile file;
	const struct profile *profile;
	struct interner strings;
	struct interner functions;
	struct interner locations;
	struct interner modules;
	size_t value_count;
	double carry[MAX_VALUES]; /* what rounding has left out so far, so that sums are kept */

	/* For each stack, once it has been seen: its leaf's location, and the stack above that. */
	uint32_t *location_of;
	uint32_t *caller_of;
};

static void append(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes)
{
	gzwrite(((struct writer *)buffer)->file, bytes, (unsigned int)size);
}

#define EMIT(writer, field, item)                                                                  \
	do {                                                                                       \
		Pprof__Profile part = PPROF__PROFILE__INIT;                                        \
                                                                                                   \
		part.n_##field = 1;                                                                \
		part.field = (__typeof__(*part.field)[]){ item };                                  \
		pprof__profile__pack_to_buffer(&part, &(writer)->buffer);                          \
	} while (0)

/* IDs count from 1, in the order in which they are written. Returns whether this one is new. */
static bool number(struct interner *table, const void *key, size_t size, uint64_t *id)
{
	uint32_t before = table->count;

	*id = (uint64_t)interner__add(table, key, size, SIZE_MAX) + 1;
	return table->count > before;
}

static int64_t string(struct writer *writer, const char *text)
{
	uint64_t id;

	if (number(&writer->strings, text, strlen(text) + 1, &id))
		EMIT(writer, strings, (char *)text);
	return (int64_t)id - 1;
}

static int64_t text_of(struct writer *writer, uint32_t id)
{
	return string(writer, profile__text(writer->profile, id));
}

static uint64_t function_of(struct writer *writer, const struct frame *frame)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;
	uint32_t key[] = { frame->name, frame->file };

	if (number(&writer->functions, key, sizeof(key), &function.id)) {
		/* With no system name, pprof shows the name as it is, and does not demangle it. */
		function.name = text_of(writer, frame->name);
		function.file = text_of(writer, frame->file);
		EMIT(writer, functions, &function);
	}
	return function.id;
}

static uint32_t checksum(const struct profile *profile, uint32_t so_far, uint32_t string)
{
	return text_checksum(so_far, profile__text(profile, string));
}

/* From its name, so that it is the same in each profile that the agent serves. */
static uint64_t module_start(const struct profile *profile, uint32_t id)
{
	const struct module *module = profile__module_at(profile, id);
	uint32_t sum = checksum(profile, checksum(profile, 0, module->path), module->build_id);

	return (id ? sum % MODULE_RANGES + UINT64_C(2) : 1) << MODULE_SHIFT;
}

static uint64_t mapping_of(struct writer *writer, uint32_t id)
{
	const struct module *module = profile__module_at(writer->profile, id);
	Pprof__Mapping mapping = PPROF__MAPPING__INIT;

	if (number(&writer->modules, &id, sizeof(id), &mapping.id)) {
		mapping.start = module_start(writer->profile, id);
		mapping.limit = mapping.start + MODULE_SIZE;
		mapping.path = id ? text_of(writer, module->path) : string(writer, "[no file]");
		mapping.build_id = text_of(writer, module->build_id);
		mapping.has_functions = mapping.has_files = mapping.has_lines =
			mapping.has_inline_frames = true;
		EMIT(writer, mappings, &mapping);
	}
	return mapping.id;
}

/*
 * Some readers know a location by its address alone, so one that has none gets one from its
 * name.
 */
static uint64_t address_of(const struct profile *profile, const struct frame *frame)
{
	uint64_t address = frame->module ? frame->address : 0;

	if (!address)
		address =
			checksum(profile, checksum(profile, frame->line, frame->file), frame->name);
	return module_start(profile, frame->module) + address % MODULE_SIZE;
}

/* A location is one call, with the functions that were inlined around it. */
static void locate(struct writer *writer, uint32_t stack)
{
	const struct profile *profile = writer->profile;
	const struct frame *leaf = profile__leaf(profile, stack);
	Pprof__Location location = PPROF__LOCATION__INIT;
	Pprof__Line lines[MAX_INLINED], *pointers[MAX_INLINED];
	uint32_t frames[MAX_INLINED], caller = stack;
	size_t count = 0;

	do {
		frames[count++] = profile__stack_at(profile, caller)->frame;
		caller = profile__stack_at(profile, caller)->parent;
	} while (caller && count < MAX_INLINED &&
		 profile__frame_at(profile, frames[count - 1])->inlined);
	if (number(&writer->locations, frames, count * sizeof(*frames), &location.id)) {
		for (size_t i = 0; i < count; i++) {
			pprof__line__init(pointers[i] = &lines[i]);
			lines[i].function =
				function_of(writer, profile__frame_at(profile, frames[i]));
			lines[i].line = profile__frame_at(profile, frames[i])->line;
		}
		location.mapping = mapping_of(writer, leaf->module);
		location.address = address_of(profile, leaf);
		location.n_lines = count;
		location.lines = pointers;
		EMIT(writer, locations, &location);
	}
	writer->location_of[stack] = (uint32_t)location.id;
	writer->caller_of[stack] = caller;
}

struct labels {
	Pprof__Label items[MAX_LABELS];
	Pprof__Label *pointers[MAX_LABELS];
	size_t count;
};

static void add_label(struct writer *writer, struct labels *labels, const char *key, int64_t text,
		      int64_t value)
{
	Pprof__Label *label = labels->pointers[labels->count] = &labels->items[labels->count];

	pprof__label__init(label);
	label->key = string(writer, key);
	label->text = text;
	label->number = value;
	labels->count += text || value;
}

static int64_t whole(struct writer *writer, size_t column, double value)
{
	double rounded = fmax(round(value + writer->carry[column]), 0);

	writer->carry[column] += value - rounded;
	return (int64_t)fmin(rounded, 0x1p62);
}

/* `column` is that of the objects; the amount goes in the next. */
static void put_source(struct writer *writer, struct stack_set *set, size_t column)
{
	const struct profile *profile = writer->profile;
	struct labels labels = { 0 };
	size_t shared_labels;
	struct site site;

	add_label(writer, &labels, "process", text_of(writer, set->process->comm), 0);
	add_label(writer, &labels, "pid", 0, set->process->pid);
	for (size_t i = 0; i < ARRAY_SIZE(where_labels); i++)
		add_label(writer, &labels, where_keys[where_labels[i]],
			  text_of(writer, set->process->where.names[where_labels[i]]), 0);
	add_label(writer, &labels, "runtime", text_of(writer, set->runtime), 0);
	if (set->certainty != CERTAINTY_COUNTED)
		add_label(writer, &labels, "estimated",
			  string(writer,
				 set->certainty == CERTAINTY_ESTIMATED ? "yes" : "shares only"),
			  0);
	shared_labels = labels.count;
	while (site_iter__next(&set->sites, &site)) {
		uint64_t locations[PROFILE_DEPTH_MAX];
		int64_t values[MAX_VALUES] = { 0 };
		Pprof__Sample sample = PPROF__SAMPLE__INIT;
		uint32_t stack = site.stack;

		if (!site.weight.amount && !site.weight.objects)
			continue;
		labels.count = shared_labels;
		if (profile__leaf(profile, stack)->is_type &&
		    (set->is_census || profile__stack_at(profile, stack)->parent)) {
			add_label(writer, &labels, "type",
				  text_of(writer, profile__leaf(profile, stack)->name), 0);
			/* In a census there is no code, and the type is what to show. */
			if (!set->is_census)
				stack = profile__stack_at(profile, stack)->parent;
		}
		for (; stack && sample.n_locations < ARRAY_SIZE(locations);
		     stack = writer->caller_of[stack]) {
			if (!writer->location_of[stack])
				locate(writer, stack);
			locations[sample.n_locations++] = writer->location_of[stack];
		}
		values[column] = whole(writer, column, site.weight.objects);
		values[column + 1] = whole(writer, column + 1, site.weight.amount);
		sample.locations = locations;
		sample.values = values;
		sample.n_values = writer->value_count;
		sample.labels = labels.pointers;
		sample.n_labels = labels.count;
		EMIT(writer, samples, &sample);
	}
}

static Pprof__ValueType value_type(struct writer *writer, const char *type, const char *unit)
{
	Pprof__ValueType result = PPROF__VALUE_TYPE__INIT;

	result.type = string(writer, type);
	result.unit = string(writer, unit);
	return result;
}

static void put_comment(struct writer *writer, const char *text)
{
	int64_t comment = string(writer, text);

	EMIT(writer, comments, comment);
}

static const char *amount_unit(const struct metric_info *info)
{
	return info->unit == UNIT_NANOSECONDS ? "nanoseconds" : "bytes";
}

static void put_metric(struct writer *writer, enum metric metric, size_t column)
{
	const struct metric_info *info = metric__info(metric);
	Pprof__ValueType types[] = { value_type(writer, info->pprof_types[0], "count"),
				     value_type(writer, info->pprof_types[1], amount_unit(info)) };
	stack_set_list sets = { 0 };
	sentences caveats = { 0 };
	bool estimated = false;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		EMIT(writer, sample_types, &types[i]);
	vec_for_each(process, &writer->profile->processes)
		metric__find_sets(metric, *process, &sets);
	vec_for_each(set, &sets) {
		put_source(writer, set, column);
		estimated |= set->certainty != CERTAINTY_COUNTED;
	}
	if (!sets.count)
		put_comment(writer, info->why_empty(writer->profile));
	if (estimated && !column)
		put_comment(writer, "Samples with the label \"estimated\" are estimates.");
	/* The last metric says what holds for both. */
	if (column + 2 < writer->value_count)
		caveats__sampling(writer->profile, metric, &caveats);
	else
		caveats__of_stacks(writer->profile, metric, NULL, &caveats);
	vec_for_each(caveat, &caveats)
		put_comment(writer, caveat->text);
	sentences__clear(&caveats);
	vec_free(&sets);
}

static void put_header(struct writer *writer, const struct metric_info *info, bool is_heap)
{
	const struct profile *profile = writer->profile;
	Pprof__ValueType period =
		value_type(writer, is_heap ? "space" : info->pprof_types[1], amount_unit(info));
	Pprof__Profile header = PPROF__PROFILE__INIT;

	header.time_nanos = (int64_t)profile->start_unix_ns;
	header.duration_nanos = profile__is_census(profile) ? 0 : (int64_t)profile->duration_ns;
	if (info->unit == UNIT_NANOSECONDS)
		header.duration_nanos = (int64_t)fmin(profile__pauses_duration_ns(profile), 0x1p62);
	header.period_type = &period;
	header.period = 1; /* the values are scaled already */
	header.default_sample_type = string(writer, info->pprof_types[info->unit != UNIT_OBJECTS]);
	pprof__profile__pack_to_buffer(&header, &writer->buffer);
}

int pprof__write(const struct profile *profile, const struct report_options *options, FILE *out)
{
	/* Those who collect heap profiles expect these four values, in this order. */
	bool is_heap = options->metric <= METRIC_LIVE_OBJECTS;
	struct writer writer = { .buffer.append = append,
				 .file = gzip_open(fileno(out), true),
				 .profile = profile,
				 .value_count = is_heap ? 4 : 2 };

	if (!writer.file)
		return -errno;
	writer.location_of = xcalloc(profile->stacks.count, sizeof(uint32_t));
	writer.caller_of = xcalloc(profile->stacks.count, sizeof(uint32_t));
	string(&writer, "");
	put_header(&writer, metric__info(options->metric), is_heap);
	put_metric(&writer, is_heap ? METRIC_ALLOC_BYTES : options->metric, 0);
	if (is_heap)
		put_metric(&writer, METRIC_LIVE_BYTES, 2);
	interner__clear(&writer.strings);
	interner__clear(&writer.functions);
	interner__clear(&writer.locations);
	interner__clear(&writer.modules);
	free(writer.location_of);
	free(writer.caller_of);
	return gzip_close(writer.file);
}
