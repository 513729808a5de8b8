#include "measure/spans.h"

#include <math.h>

void spans__init(struct spans *spans, bool on, uint64_t now)
{
	*spans = (struct spans){ .is_on = on, .mark_ns = now };
}

void spans__advance(struct spans *spans, uint64_t now)
{
	struct span_sum *sum = spans->is_on ? &spans->on : &spans->off;

	if (now <= spans->mark_ns)
		return;
	sum->wall_ns += now - spans->mark_ns;
	sum->unread_ns += now - spans->mark_ns;
	spans->mark_ns = now;
}

void spans__switch(struct spans *spans, bool on, uint64_t now)
{
	spans__advance(spans, now);
	spans->is_on = on;
}

static void add_share(struct span_sum *sum, double share, uint64_t used_ns, double work_ns)
{
	sum->work_ns += work_ns * share;
	sum->has_run |= used_ns && share > 0;
	sum->unread_ns = 0;
}

void spans__add_cpu(struct spans *spans, uint64_t used_ns, double work_ns)
{
	double wall_ns = (double)(spans->on.unread_ns + spans->off.unread_ns);
	double on_share = wall_ns > 0 ? (double)spans->on.unread_ns / wall_ns : spans->is_on;

	if (wall_ns > 0)
		spans->cpus = (double)used_ns / wall_ns;
	add_share(&spans->on, on_share, used_ns, work_ns);
	add_share(&spans->off, 1 - on_share, used_ns, work_ns);
}

bool spans__have_gap(const struct spans *spans)
{
	return spans->off.has_run || spans->off.unread_ns;
}

double spans__gap_work_ns(const struct spans *spans)
{
	return spans->off.work_ns + (double)spans->off.unread_ns * spans->cpus;
}

double spans__most_gap_work_ns(const struct spans *spans)
{
	return spans->off.work_ns + (double)spans->off.unread_ns * fmax(2 * spans->cpus, 1);
}
