/* What the user asked for, and what all the parts of one trace share. */
#pragma once

#include "budget/governor.h"
#include "kernel/kernel.h"
#include "profile/profile.h"
#include "runtime/custom.h"
#include "stack/symbolizer.h"
#include "target/selector.h"

struct pause_report {
	const struct process_profile *process;
	const struct pause_profile *kind;
	const struct pause *pause;
};

struct trace_options {
	struct selector selector; /* if it is set, it finds the processes */
	bool follow_children;
	bool skip_pauses;
	bool skip_allocs;
	bool live;
	const char *sampler_library; /* its path, for advice; or NULL */
	bool expects_sampler;	     /* it was preloaded, or asked for */
	bool injects;
	bool faults;
	bool force_method;
	enum method method;
	bool force_links;
	enum link_kind link_kind;
	uint64_t interval; /* 0 adapts */
	double budget;	   /* 0 for none */
	custom_runtimes customs;

	/* Whether --inject would work; NULL unless the command takes it and was not given it. */
	bool (*could_inject)(const struct process *process, const struct address_space *space);
	/* Optional. It must return at once. */
	void (*on_pause)(void *context, const struct profile *profile,
			 const struct pause_report *report);
	/* For a trace with no end, which then keeps no ended process, timeline or history. */
	void (*on_interval)(void *context, const struct interval *interval);
	void *context;
};

struct session {
	const struct trace_options *options;
	struct kernel *kernel;
	struct workers *workers;
	struct elf_cache *files;
	struct symbolizer *symbolizer;
	struct profile *profile;
	struct governor governor;
	bool is_host_wide; /* the selector is set */
	bool has_probed;
	bool has_met_collector;
};
