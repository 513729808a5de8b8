#include "cli/trace_messages.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <unistd.h>

#include "profile/diagnose.h"
#include "util/clock.h"
#include "util/units.h"

/* A command that is launched takes a moment to load its runtime. */
#define STARTING_NS NS_PER_S

void say_diagnostics(const struct profile *profile)
{
	vec_for_each(diagnostic, &profile->diagnostics.list)
		say("%s", diagnostic->text);
}

bool say_new_diagnostics(const struct profile *profile, uint64_t *last_said,
			 struct status_line *status)
{
	struct pollfd room = { .fd = STDERR_FILENO, .events = POLLOUT };

	vec_for_each(diagnostic, &profile->diagnostics.list) {
		if (diagnostic->serial <= *last_said)
			continue;
		if (poll(&room, 1, 0) <= 0)
			return false;
		if (status)
			status_line__hide(status);
		say("%s", diagnostic->text);
		*last_said = diagnostic->serial;
	}
	return true;
}

void early_notes__say(struct early_notes *notes, struct tracer *tracer, struct status_line *status)
{
	const struct profile *profile = tracer__profile(tracer);
	uint64_t gaps = profile->lost.blind_spots + tracer__left_out_children(tracer);

	if ((profile->duration_ns <= STARTING_NS || gaps != notes->gaps) &&
	    say_new_diagnostics(profile, &notes->last_said, status))
		notes->gaps = gaps;
}

void announce(const struct trace_request *request, const struct profile *profile)
{
	const char *ending = request->duration_ns ? "Ctrl-C ends early" : "Ctrl-C ends";
	const struct process_profile *first;
	char others[48] = "";

	if (selector__is_set(&request->trace.selector)) {
		say("tracing %zu %s, and those that start later; %s", profile->processes.count,
		    profile->processes.count == 1 ? "process" : "processes", ending);
		return;
	}
	first = profile->processes.items[0];
	if (profile->processes.count > 1)
		snprintf(others, sizeof(others), " and %zu more", profile->processes.count - 1);
	say("tracing %s (pid %d)%s; %s", profile__text(profile, first->comm), first->pid, others,
	    ending);
}

void warn_of_live_cost(const struct trace_request *request, const struct tracer *tracer)
{
	uint64_t block_ns;

	if (tracer__follows_every_call(tracer, &block_ns))
		say("--live probes every allocation and free, which costs the process about %s a block; %s",
		    format_duration((double)block_ns).text,
		    request->trace.budget && !request->trace.force_method
			    ? "it stops if that exceeds the budget"
			    : "a busy one will be many times slower");
}

void show_progress(struct status_line *status, const struct profile *profile)
{
	uint64_t pauses = 0, longest_ns = 0, samples = 0;
	bool estimated = false;
	double bytes = 0;

	vec_for_each(process, &profile->processes) {
		vec_for_each(kind, &(*process)->pauses) {
			pauses += (*kind)->lengths.count;
			longest_ns = MAX(longest_ns, (*kind)->lengths.max);
		}
		vec_for_each(heap, &(*process)->heaps) {
			bytes += (*heap)->bytes;
			samples += (*heap)->samples;
			estimated |= (*heap)->estimated;
		}
	}
	status_line__show(status, "%.0f s   %s pauses%s%s   %s%s%s%s stacks   Ctrl-C ends",
			  floor((double)profile->duration_ns / NS_PER_S), format_count(pauses).text,
			  pauses ? ", longest " : "",
			  pauses ? format_duration((double)longest_ns).text : "",
			  estimated && !isnan(bytes) ? "about " : "",
			  isnan(bytes) ? "" : format_size(bytes).text,
			  isnan(bytes) ? "" : " allocated   ", format_count(samples).text);
}

/* A description that matches nothing is most likely a typing mistake. */
void report_unmatched(const struct trace_request *request, struct profile *profile)
{
	struct profile *into = profile ?: profile__new();

	vec_for_each(custom, &request->trace.customs) {
		const struct runtime *runtime = &(*custom)->runtime;

		if (!(*custom)->matched)
			diagnose_function_not_found(about_runtime(into, 0, runtime->name),
						    (*custom)->points.items[0].symbol,
						    runtime->user_file);
	}
	if (profile)
		return;
	say_diagnostics(into);
	profile__free(into);
}

void note_omissions(struct tracer *tracer)
{
	uint64_t counts[OMISSION_COUNT];

	tracer__count_omissions(tracer, counts);
	for (int omission = OMITTED_EXCLUDED + 1; omission < OMISSION_COUNT; omission++) {
		if (counts[omission])
			diagnose_processes_omitted(about_trace(tracer__profile(tracer)),
						   counts[omission], omission_reason(omission));
	}
}

int explain_nothing_found(const struct trace_request *request, struct error *error)
{
	const struct trace_options *options = &request->trace;
	char whom[32] = "these processes";

	if (request->pids.count == 1)
		snprintf(whom, sizeof(whom), "process %d", request->pids.items[0]);
	error__set(error, -ENOENT, "nothing to trace in %s: found no %s that gctrace knows",
		   request->command ? request->command[0] : whom,
		   options->skip_allocs	  ? "garbage collector"
		   : options->skip_pauses ? "allocator"
					  : "allocator or garbage collector");
	return error__cure(
		error, -ENOENT,
		"%s; --pause and --alloc describe your own, --faults needs neither%s",
		options->skip_allocs
			? "leave out --only"
			: "a static program needs its symbols, so trace one that is not stripped",
		options->follow_children || selector__is_set(&options->selector)
			? ""
			: ", and --children takes its children");
}
