#include "trace/locate.h"

#include "target/placement.h"

void locate_process(struct profile *profile, struct process_profile *entry,
		    const struct process *process)
{
	struct placement placement;
	const char *names[WHERE_COUNT] = {
		[WHERE_CGROUP] = placement.cgroup,
		[WHERE_UNIT] = placement.unit,
		[WHERE_CONTAINER_ID] = placement.container_id,
		[WHERE_CONTAINER] = placement.container,
		[WHERE_NAMESPACE] = placement.pod_namespace,
		[WHERE_POD_UID] = placement.pod_uid,
	};

	placement__read(&placement, process->tid);
	for (int i = 0; i < WHERE_COUNT; i++)
		entry->where.names[i] = profile__label(profile, names[i]);
}
