#include "stack/target_view.h"

#include <fcntl.h>

#include "util/clock.h"

/* Memory is read by PID, and an older sample's may be another process's by now. */
#define PID_REUSE_NS NS_PER_S
#define UNKNOWN_USER ((uid_t)-1)

struct language_state {
	const struct language *language;
	struct language_target target; /* holds a reference to the file */
	uint64_t mapped_ns;
	void *context;
};

struct target_view {
	struct process process;
	struct process_identity identity;
	uint64_t since_ns;
	uint64_t born_ns;
	bool has_called_exec; /* atomic */
	struct address_space space;
	VEC(struct language_state *) languages;
};

struct target_view *target_view__new(const struct process *process, uint64_t born_ns, uid_t *user)
{
	struct target_view *view = xcalloc(1, sizeof(*view));

	view->process = *process;
	view->process.pidfd = fcntl(process->pidfd, F_DUPFD_CLOEXEC, 0);
	view->process.root_fd = fcntl(process->root_fd, F_DUPFD_CLOEXEC, 0);
	view->since_ns = now_ns();
	view->born_ns = born_ns;
	*user = process__identify(process, &view->identity) ? view->identity.user : UNKNOWN_USER;
	return view;
}

static void language_state__free(struct language_state *state)
{
	language__close(state->language, state->context);
	elf_file__put(state->target.file);
	free(state);
}

void target_view__free(struct target_view *view)
{
	vec_for_each(state, &view->languages)
		language_state__free(*state);
	vec_free(&view->languages);
	address_space__clear(&view->space);
	process__close(&view->process);
	free(view);
}

void target_view__note_exec(struct target_view *view)
{
	__atomic_store_n(&view->has_called_exec, true, __ATOMIC_RELAXED);
}

static void *context_for(struct target_view *view, const struct sample_origin *origin)
{
	struct language_state *state;

	for (size_t i = 0; i < view->languages.count; i++) {
		state = view->languages.items[i];
		if (state->language != origin->language || state->target.file != origin->file)
			continue;
		if (state->mapped_ns == origin->mapped_ns)
			return state->context;
		language_state__free(state);
		vec_remove(&view->languages, i);
		break;
	}
	state = xmalloc(sizeof(*state));
	*state = (struct language_state){
		.language = origin->language,
		.target = { &view->process, &view->space, elf_file__get(origin->file), origin->bias,
			    origin->facts },
		.mapped_ns = origin->mapped_ns,
	};
	vec_push(&view->languages, state);
	return state->context = language__open(state->language, &state->target);
}

static void forget_lost_memory(struct target_view *view, uint64_t sample_ns)
{
	if (__atomic_load_n(&view->has_called_exec, __ATOMIC_RELAXED))
		process__close(&view->process);
	/* With no thread nothing is read, and its root directory still has its perf map. */
	else if (now_ns() > sample_ns + PID_REUSE_NS && process__has_ended(&view->process))
		view->process.tid = 0;
}

struct named_stack *target_view__resolve(struct target_view *view, struct stack_resolver *resolver,
					 struct queued_sample *queued)
{
	const struct sample_event *sample = &queued->sample;
	const struct sample_origin *origin = &queued->origin;
	const uint8_t *bytes = (const uint8_t *)(sample + 1);
	struct snapshot snapshot = {
		.time_ns = sample->header.time_ns,
		.registers = (const uint64_t *)sample->registers,
		.notes = sample->note_pages ? (const void *)bytes : NULL,
		.jit = { &view->process, view->since_ns, view->born_ns, sample->header.time_ns,
			 view->identity },
		.language = origin->language,
		.probe_id = sample->probe_id,
		.details = &sample->details,
		.is_own_block = origin->is_own_block,
		.is_pause = sample->header.type == EVENT_PAUSE_SAMPLE,
		.block_size = sample->size,
		.in_wrapper = origin->in_wrapper,
	};

	if (queued->space.version) {
		address_space__clear(&view->space);
		view->space = queued->space;
		queued->space = (struct address_space){ 0 };
	}
	forget_lost_memory(view, snapshot.time_ns);
	snapshot.context = origin->language ? context_for(view, origin) : NULL;
	bytes += sample->note_pages * SNAPSHOT_PAGE;
	for (size_t i = 0; i < ARRAY_SIZE(snapshot.memory); i++) {
		snapshot.memory[i] =
			(struct memory_copy){ sample->stacks[i].address,
					      sample->stacks[i].pages * SNAPSHOT_PAGE, bytes };
		bytes += snapshot.memory[i].size;
	}
	return stack_resolver__resolve(resolver, &view->space, &snapshot);
}
