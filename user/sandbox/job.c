#include "sandbox/job.h"

static void put_fd(struct packet *packet, int fd)
{
	if (fd >= 0)
		packet->fds[packet->fd_count++] = fd;
}

void job__put(const struct job *job, struct packet *packet)
{
	struct job plain = *job;

	/* A parser is not to learn where anything of ours lies. */
	plain.setup = NULL;
	plain.origin.path = plain.origin.root_path = NULL;
	*packet = (struct packet){ .word = job->setup ? word_of_function(job->setup) : 0 };
	message__put(&packet->message, &plain, sizeof(plain));
	message__put_text(&packet->message, job->origin.path);
	message__put_text(&packet->message, job->origin.root_path);
	put_fd(packet, job->channel);
	put_fd(packet, job->origin.handle);
	put_fd(packet, job->origin.root_fd);
}

static void take_fd(const struct packet *packet, size_t *taken, int *fd)
{
	*fd = *fd >= 0 && *taken < packet->fd_count ? packet->fds[(*taken)++] : -1;
}

bool job__take(struct job *job, struct packet *packet)
{
	size_t taken = 0;

	message__take(&packet->message, job, sizeof(*job));
	job->setup = packet->word ? function_of_word(sandbox_setup, packet->word) : NULL;
	job->origin.path = (char *)message__take_text(&packet->message);
	job->origin.root_path = (char *)message__take_text(&packet->message);
	take_fd(packet, &taken, &job->channel);
	take_fd(packet, &taken, &job->origin.handle);
	take_fd(packet, &taken, &job->origin.root_fd);
	return !packet->message.has_failed && job->channel >= 0;
}
