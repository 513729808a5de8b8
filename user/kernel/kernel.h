/* The BPF programs, and the memory that is shared with them. */
#pragma once

#include "gctrace/events.h"
#include "kernel/readers.h"
#include "util/error.h"
#include "util/once.h"

struct faults_bpf;
struct gctrace_bpf;

struct kernel {
	struct control *control;
	struct burst_cpu *burst_cpus;
	int cpu_count;
	int pause_ring_fd;
	int sample_ring_fd;
	int final_footprints_fd;
	int fault_channels_fd; /* once kernel__follow_faults() has been called */

	enum link_kind link_kind; /* the best that works here, as calibrate() found */

	struct gctrace_bpf *common;
	struct faults_bpf *faults;
	struct readers *readers;

	struct channel *channels;
	VEC(void *) owners;
	VEC(uint32_t) spare_channels;
	struct probe_spec *specs;
	uint32_t spec_count;
};

struct kernel *kernel__load(enum link_kind kind, uint32_t sample_ring_size, struct error *error);
void kernel__free(struct kernel *kernel);

/* Once the kind of link is settled: loads the handler of the channels that have no reader. */
int kernel__handle_probes(struct kernel *kernel, struct error *error);
/* The program that is attached to each probe. */
const struct bpf_program *kernel__program(const struct kernel *kernel, enum link_kind kind);
/* From now on, `burst_cpus` says who is on each CPU. */
int kernel__follow_scheduler(struct kernel *kernel);
/* Loads and attaches the programs that count new anonymous memory. */
int kernel__follow_faults(struct kernel *kernel, struct error *error);

/* A zeroed channel, or NULL if there is none left. */
struct channel *kernel__open_channel(struct kernel *kernel, void *owner);
void kernel__close_channel(struct kernel *kernel, struct channel *channel);
/* NULL once the channel is closed. */
void *kernel__channel_owner(const struct kernel *kernel, uint32_t id);
/* What a probe with this spec and channel is attached with; 0 if there are too many specs. */
uint64_t kernel__cookie(struct kernel *kernel, const struct channel *channel,
			const struct probe_spec *spec);
