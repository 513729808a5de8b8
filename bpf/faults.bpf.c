/*
 * Counting the anonymous memory that a process touches for the first time.
 *
 * A page fault's own events tell neither what kind of page it brought nor how large. Two other
 * tracepoints do: mm_page_alloc gives the size of a page that is fit for user space, and rss_stat
 * then says that it became anonymous memory. Both run in the thread that needs the page, whether it
 * faulted in its own code or in a system call, or asked for MAP_POPULATE.
 */
#include "dispatch.h"
#include "sampling.h"

#define GFP_MOVABLE 0x8
#define GFP_ZERO 0x100	  /* as of 5.15 to 6.1, where alone it is used */
#define MAPPING_IS_ANON 1 /* in page->mapping */
#define MAX_ORDER 20

/* From a PID, as gctrace sees it, to its channel's ID. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_CHANNELS);
	__type(key, int);
	__type(value, __u32);
} fault_channels SEC(".maps");

HANDLER_TABLE(page_handlers);

/* Before 6.2, a thread adds up its small pages by itself, and rss_stat hears of them later. */
static __always_inline bool rss_lags(void)
{
	return bpf_core_field_exists(((struct task_struct___split_rss *)0)->rss_stat);
}

static __always_inline long anon_pages(struct mm_struct *mm)
{
	if (rss_lags())
		return BPF_CORE_READ((struct mm_struct___split_rss *)mm,
				     rss_stat.count[MM_ANONPAGES].counter);
	return BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count);
}

static __always_inline const struct pt_regs *user_registers(const struct hit *hit)
{
	return (const struct pt_regs *)bpf_task_pt_regs(hit->task);
}

/* Tells one system call or fault from the next. */
static __always_inline __u64 kernel_entry(const struct hit *hit)
{
	const struct pt_regs *registers = user_registers(hit);

	return registers->ip * 0x9e3779b1 + registers->sp * 3 + system_call_of(registers);
}

static __always_inline bool find_fault_channel(struct hit *hit, __u32 id)
{
	__u64 exec_id = hit->task->self_exec_id + 1;

	hit->header.channel = id;
	hit->channel = array_at(&channels, CHANNEL_INDEX(id));
	if (!hit->channel || !id || hit->channel->id != id || hit->channel->gate == GATE_SHUT)
		return false;
	if (!hit->channel->exec_id)
		hit->channel->exec_id = exec_id;
	return hit->channel->exec_id == exec_id;
}

/* Returns the page's size if it is known to be anonymous already, and else 0. */
static __always_inline __u64 note_page(struct hit *hit, __u64 page, __u32 order, __u32 gfp)
{
	const __u32 *id;
	int pid;

	if (!page || !(gfp & GFP_MOVABLE) || order > MAX_ORDER)
		return 0;
	hit->task = bpf_get_current_task_btf();
	hit->control = array_at(&controls, 0);
	if (!hit->control)
		return 0;
	pid = visible_pid(hit->control, hit->task);
	id = bpf_map_lookup_elem(&fault_channels, &pid);
	if (!id || !find_fault_channel(hit, *id))
		return 0;
	hit->thread =
		bpf_task_storage_get(&threads, hit->task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
	if (!hit->thread) {
		add(&hit->channel->lost_samples, 1);
		return 0;
	}
	hit->thread->fresh = (struct fresh_page){ .channel = hit->header.channel };
	if (rss_lags() && !order)
		return gfp & GFP_ZERO ? hit->control->page_size : 0;
	hit->thread->fresh.page = page;
	hit->thread->fresh.size = hit->control->page_size << order;
	hit->thread->fresh.entry = kernel_entry(hit);
	return 0;
}

/* Returns the size of the page that the thread has just added to its memory, or 0. */
static __always_inline __u64 claim_page(struct hit *hit, struct mm_struct *mm, int counter)
{
	struct fresh_page *fresh;
	struct page *page;
	__u64 mapping, size;

	if (counter != MM_ANONPAGES)
		return 0;
	hit->task = bpf_get_current_task_btf();
	hit->thread = bpf_task_storage_get(&threads, hit->task, NULL, 0);
	if (!hit->thread || mm != hit->task->mm)
		return 0;
	fresh = &hit->thread->fresh;
	hit->control = array_at(&controls, 0);
	if (!hit->control || !find_fault_channel(hit, fresh->channel))
		return 0;
	hit->channel->anon_pages = anon_pages(mm);
	hit->channel->knows_anon_pages = true;
	size = fresh->size;
	fresh->size = 0;
	/* The counter falls too, and the last page may have gone to the page cache long before. */
	if (!size || fresh->entry != kernel_entry(hit))
		return 0;
	page = (struct page *)fresh->page;
	mapping = (__u64)BPF_CORE_READ(page, mapping);
	return !mapping || mapping & MAPPING_IS_ANON ? size : 0;
}

static __always_inline void count_page(struct hit *hit, __u64 size, void *context)
{
	struct probe_spec nowhere = {};
	struct sample_event *sample;

	if (!size)
		return;
	add(&hit->channel->bytes, size);
	add(&hit->channel->objects, 1);
	sample = &hit->thread->sample;
	sample->size = sample->weight = size;
	sample->interval = draw_sample(&hit->channel->sampler, size);
	if (!sample->interval)
		return;
	hit->spec = &nowhere;
	hit->header.time_ns = bpf_ktime_get_ns();
	dispatch(hit, user_registers(hit), context, &page_handlers);
	hit->spec = NULL;
	add(&hit->channel->lost_samples, 1);
}

/* Raw tracepoints, so that one handler serves both, and loads without the kernel's BTF. */
SEC("raw_tp/mm_page_alloc")
int on_page_alloc(__u64 *args)
{
	struct hit hit = {};

	count_page(&hit, note_page(&hit, args[0], args[1], args[2]), args);
	return 0;
}

SEC("raw_tp/rss_stat")
int on_rss_change(__u64 *args)
{
	struct hit hit = {};

	count_page(&hit, claim_page(&hit, (struct mm_struct *)args[0], (int)args[1]), args);
	return 0;
}
