#include "trace/faults.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>

#include "budget/sampler.h"
#include "measure/weight.h"
#include "trace/tracee.h"

/* What the two tracepoints add to each page; docs/faults.md has the measurement. */
#define FAULT_NS 300.0

/* In bytes; NAN once the program has ended. */
static double read_anon_rss(const struct process *process)
{
	unsigned long long size, resident, shared;
	char text[128] = "", *at = text;

	for_live_thread(tid, process) {
		if (read_proc(tid, "statm", text, sizeof(text))[0] > '0')
			break;
	}
	if (process__has_ended(process))
		return NAN;
	size = strtoull(at, &at, 10);
	resident = strtoull(at, &at, 10);
	shared = strtoull(at, &at, 10);
	return size ? (double)(resident - MIN(shared, resident)) * getpagesize() : NAN;
}

static int open_channel(struct faults *faults)
{
	struct probes *probes = &faults->probes;
	struct session *session = probes->session;
	struct channel *channel = kernel__open_channel(session->kernel, faults);
	int err;

	if (!channel)
		return -ENOSPC;
	probes->channel = channel;
	probes__choose_reader(probes);
	if (session->options->interval)
		sampler__fix(&channel->sampler, (double)session->options->interval);
	else
		sampler__adapt(&channel->sampler, governor__sample_rate(&session->governor, 0));
	WRITE_ONCE(channel->gate, GATE_OPEN);
	err = bpf_map_update_elem(session->kernel->fault_channels_fd, &probes->tracee->process.pid,
				  &channel->id, BPF_ANY);
	if (err)
		kernel__close_channel(session->kernel, channel);
	return err;
}

struct faults *faults__new(struct tracee *tracee)
{
	struct faults *faults = xcalloc(1, sizeof(*faults));
	int err;

	faults->probes = (struct probes){ .session = tracee->session, .tracee = tracee };
	faults->first_rss = read_anon_rss(&tracee->process);
	err = open_channel(faults);
	if (err) {
		diagnose_faults_not_traced(tracee__about(tracee), err);
		free(faults);
		return NULL;
	}
	faults->profile = process_profile__faults(tracee->profile);
	return faults;
}

void faults__stop(struct faults *faults)
{
	WRITE_ONCE(faults->probes.channel->gate, GATE_SHUT);
	bpf_map_delete_elem(faults->probes.session->kernel->fault_channels_fd,
			    &faults->probes.tracee->process.pid);
}

void faults__free(struct faults *faults)
{
	if (!faults)
		return;
	kernel__close_channel(faults->probes.session->kernel, faults->probes.channel);
	free(faults);
}

void faults__on_sample(struct faults *faults, const struct sample_event *sample, uint32_t stack)
{
	profile__add_allocation(faults->probes.session->profile, &faults->profile->touched, stack,
				sample_weight(sample->size, sample->size, sample->interval));
}

static void measure_growth(struct faults *faults)
{
	const struct channel *channel = faults->probes.channel;
	double rss = read_anon_rss(&faults->probes.tracee->process);

	/* /proc forgets a program as it ends, which is when the figure matters most. */
	if (isnan(rss) && READ_ONCE(channel->knows_anon_pages))
		rss = fmax((double)READ_ONCE(channel->anon_pages), 0) * getpagesize();
	if (!isnan(rss) || isnan(faults->first_rss))
		faults->profile->rss_growth = rss - faults->first_rss;
}

void faults__update(struct faults *faults, uint64_t wall_ns)
{
	struct probes *probes = &faults->probes;
	struct session *session = probes->session;
	struct heap_profile *touched = &faults->profile->touched;
	double bytes = (double)probes__take(probes, bytes);
	double count = (double)probes__take(probes, objects);
	struct weight lost = { .amount = (double)probes__take(probes, lost_bytes),
			       .objects = (double)probes__take(probes, lost_objects) };

	touched->bytes += bytes;
	touched->objects += count;
	if (lost.amount)
		profile__add_allocation(session->profile, touched, STACK_LOST, lost);
	session->profile->lost.samples += probes__take(probes, lost_samples);
	session->profile->overhead.alloc_probe_ns += (uint64_t)(count * FAULT_NS);
	probes->tracee->probe_ns += count * FAULT_NS;
	probes->tracee->has_results |= touched->objects > 0 || touched->samples;
	sampler__steer(&probes->channel->sampler, probes__sample_rate(probes), wall_ns);
	measure_growth(faults);
}
