#include "census/trigger.h"

#include <bpf/libbpf.h>
#include <errno.h>

#include "kernel/links.h"
#include "kernel/preflight.h"
#include "kernel/skeleton.h"

#include "target/misread.h"
#include "trigger.skel.h"

struct trigger {
	struct trigger_bpf *skeleton;
	links links;
};

struct trigger *trigger__new(struct error *error)
{
	struct trigger_bpf *skeleton;
	struct trigger *trigger;

	if (preflight_check(error))
		return NULL;
	skeleton = trigger_bpf__open_and_load();
	if (!skeleton) {
		preflight_explain_load(-errno, error);
		return NULL;
	}
	trigger = xcalloc(1, sizeof(*trigger));
	trigger->skeleton = skeleton;
	return trigger;
}

void trigger__free(struct trigger *trigger)
{
	if (!trigger)
		return;
	trigger__detach(trigger);
	trigger_bpf__destroy(trigger->skeleton);
	free(trigger);
}

int trigger__attach(struct trigger *trigger, const struct process *process, struct elf_file *file,
		    const struct hold_point *point, struct error *error)
{
	struct link_request request = { .kind = LINK_PERF,
					.program = trigger->skeleton->progs.on_collection,
					.file_fd = elf_file__fd(file),
					.tid = process->tid };
	uint64_t offset;
	int err;

	trigger->skeleton->bss->state = (struct trigger_state){ .condition = point->condition };
	vec_for_each(location, &point->locations) {
		if (elf_file__offset_of(file, location->address, &offset))
			vec_push(&request.points,
				 (struct link_point){ .offset = offset,
						      .is_misread = is_misread_at(file, offset) });
	}
	err = request.points.count ? links__attach(&trigger->links, &request) : -ENOENT;
	vec_free(&request.points);
	if (err)
		error__set(error, err, "cannot set a probe at the end of a collection in %s: %s",
			   elf_file__path(file), strerror(-err));
	return err;
}

void trigger__detach(struct trigger *trigger)
{
	links__close(&trigger->links);
}

void trigger__arm(struct trigger *trigger, bool is_armed)
{
	struct trigger_state *state = &trigger->skeleton->bss->state;

	if (is_armed)
		state->signal = 0;
	__atomic_store_n(&state->is_armed, is_armed, __ATOMIC_SEQ_CST);
}

const volatile struct trigger_state *trigger__state(const struct trigger *trigger)
{
	return &trigger->skeleton->bss->state;
}
