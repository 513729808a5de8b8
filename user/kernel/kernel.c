#include "kernel/kernel.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

#include "kernel/preflight.h"
#include "kernel/skeleton.h"

#include "faults.skel.h"
#include "gctrace.skel.h"

#define PAUSE_RING_SIZE (2 << 20)
/* A closed channel rests until this many others have, so that a hit in flight finds no heir. */
#define RESTING_CHANNELS 64

extern const struct reader_image plain_reader;

static size_t array_size(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

static void *map_array(const struct bpf_map *map)
{
	void *array = mmap(NULL, array_size(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(map), 0);

	return array == MAP_FAILED ? NULL : array;
}

static void unmap_array(void *array, const struct bpf_map *map)
{
	if (array)
		munmap(array, array_size(map));
}

static int load_common(struct kernel *kernel, uint32_t sample_ring_size)
{
	struct gctrace_bpf *skeleton;
	int err;

	kernel->cpu_count = libbpf_num_possible_cpus();
	if (kernel->cpu_count < 0)
		return kernel->cpu_count;
	skeleton = kernel->common = gctrace_bpf__open();
	if (!skeleton)
		return -errno;
	bpf_program__set_expected_attach_type(skeleton->progs.on_multi_probe, ATTACH_UPROBE_MULTI);
	bpf_map__set_max_entries(skeleton->maps.burst_cpus, (uint32_t)kernel->cpu_count);
	bpf_map__set_max_entries(skeleton->maps.pause_ring, PAUSE_RING_SIZE);
	bpf_map__set_max_entries(skeleton->maps.sample_ring, sample_ring_size);
	err = gctrace_bpf__load(skeleton);
	if (err)
		return err;
	kernel->readers = readers__new(skeleton->obj);
	if (!kernel->readers)
		return -errno;
	readers__set_table(kernel->readers, DISPATCH_MULTI, skeleton->maps.multi_handlers);
	readers__set_table(kernel->readers, DISPATCH_PERF, skeleton->maps.perf_handlers);
	kernel->pause_ring_fd = bpf_map__fd(skeleton->maps.pause_ring);
	kernel->sample_ring_fd = bpf_map__fd(skeleton->maps.sample_ring);
	kernel->final_footprints_fd = bpf_map__fd(skeleton->maps.final_footprints);
	/* Without it, the last reading of a process's memory has to do. */
	skeleton->links.on_thread_exit = bpf_program__attach(skeleton->progs.on_thread_exit);
	kernel->control = map_array(skeleton->maps.controls);
	kernel->burst_cpus = map_array(skeleton->maps.burst_cpus);
	kernel->channels = map_array(skeleton->maps.channels);
	kernel->specs = map_array(skeleton->maps.probe_specs);
	return kernel->control && kernel->burst_cpus && kernel->channels && kernel->specs ? 0
											  : -ENOMEM;
}

struct kernel *kernel__load(enum link_kind kind, uint32_t sample_ring_size, struct error *error)
{
	struct kernel *kernel;
	int err;

	if (preflight_check(error))
		return NULL;
	kernel = xcalloc(1, sizeof(*kernel));
	kernel->link_kind = kind;
	err = load_common(kernel, sample_ring_size);
	if (!err)
		return kernel;
	kernel__free(kernel);
	preflight_explain_load(err, error);
	return NULL;
}

void kernel__free(struct kernel *kernel)
{
	if (!kernel)
		return;
	if (kernel->common) {
		unmap_array(kernel->control, kernel->common->maps.controls);
		unmap_array(kernel->burst_cpus, kernel->common->maps.burst_cpus);
		unmap_array(kernel->channels, kernel->common->maps.channels);
		unmap_array(kernel->specs, kernel->common->maps.probe_specs);
	}
	readers__free(kernel->readers);
	faults_bpf__destroy(kernel->faults);
	gctrace_bpf__destroy(kernel->common);
	vec_free(&kernel->owners);
	vec_free(&kernel->spare_channels);
	free(kernel);
}

int kernel__handle_probes(struct kernel *kernel, struct error *error)
{
	int err;

	readers__require(kernel->readers, (enum dispatcher)kernel->link_kind);
	err = readers__load(kernel->readers, &plain_reader);
	return err ? preflight_explain_load(err, error) : 0;
}

const struct bpf_program *kernel__program(const struct kernel *kernel, enum link_kind kind)
{
	return kind == LINK_MULTI ? kernel->common->progs.on_multi_probe
				  : kernel->common->progs.on_perf_probe;
}

int kernel__follow_scheduler(struct kernel *kernel)
{
	struct bpf_link **link = &kernel->common->links.on_switch;

	if (!*link)
		*link = bpf_program__attach(kernel->common->progs.on_switch);
	return *link ? 0 : -errno;
}

static int load_faults(struct kernel *kernel)
{
	struct faults_bpf *skeleton = kernel->faults = faults_bpf__open();
	int err;

	if (!skeleton)
		return -errno;
	err = readers__share_maps(kernel->readers, skeleton->obj) ?: faults_bpf__load(skeleton);
	if (err)
		return err;
	kernel->fault_channels_fd = bpf_map__fd(skeleton->maps.fault_channels);
	readers__set_table(kernel->readers, DISPATCH_FAULTS, skeleton->maps.page_handlers);
	readers__require(kernel->readers, DISPATCH_FAULTS);
	return readers__load(kernel->readers, &plain_reader) ?: faults_bpf__attach(skeleton);
}

int kernel__follow_faults(struct kernel *kernel, struct error *error)
{
	int err = load_faults(kernel);

	if (err) {
		error__set(error, err, "--faults: cannot follow the kernel's page allocations: %s",
			   strerror(-err));
		return error__cure(error, err,
				   "leave out --faults; GCTRACE_DEBUG=1 shows the cause");
	}
	return 0;
}

struct channel *kernel__open_channel(struct kernel *kernel, void *owner)
{
	uint32_t id = MAX_CHANNELS + (uint32_t)kernel->owners.count;
	struct channel *channel;

	if (kernel->spare_channels.count > RESTING_CHANNELS) {
		id = kernel->spare_channels.items[0] + MAX_CHANNELS;
		id += id < MAX_CHANNELS ? MAX_CHANNELS : 0; /* 0 is no channel */
		vec_remove(&kernel->spare_channels, 0);
	} else if (kernel->owners.count < MAX_CHANNELS) {
		vec_push(&kernel->owners, NULL);
	} else {
		return NULL;
	}
	kernel->owners.items[CHANNEL_INDEX(id)] = owner;
	channel = &kernel->channels[CHANNEL_INDEX(id)];
	*channel = (struct channel){ .id = id };
	return channel;
}

void kernel__close_channel(struct kernel *kernel, struct channel *channel)
{
	vec_push(&kernel->spare_channels, channel->id);
	WRITE_ONCE(channel->id, 0);
}

void *kernel__channel_owner(const struct kernel *kernel, uint32_t id)
{
	return id && kernel->channels[CHANNEL_INDEX(id)].id == id
		       ? kernel->owners.items[CHANNEL_INDEX(id)]
		       : NULL;
}

uint64_t kernel__cookie(struct kernel *kernel, const struct channel *channel,
			const struct probe_spec *spec)
{
	uint32_t index = 0;

	while (index < kernel->spec_count &&
	       memcmp(&kernel->specs[index], spec, sizeof(*spec)) != 0)
		index++;
	if (index == MAX_PROBE_SPECS)
		return 0;
	if (index == kernel->spec_count)
		kernel->specs[kernel->spec_count++] = *spec;
	return COOKIE(channel->id, index);
}
