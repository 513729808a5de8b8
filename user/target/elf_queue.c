#include "target/elf_queue.h"

#include <errno.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "target/elf_private.h"

#define MAX_OF_FILE_SYSTEM 8
#define MAX_OF_OWNER 16
#define MAX_OF_ALL 64
#define STACK_SIZE (256 << 10)

struct task {
	struct elf_file *file;
	uid_t owner;
	dev_t device;
};

struct elf_queue {
	elf_preparer *prepare;
	void *context;
	int settled_fd;

	pthread_mutex_t lock;
	pthread_cond_t is_idle;
	VEC(struct task) waiting;
	VEC(struct task) running;
};

struct thread_start {
	struct elf_queue *queue;
	struct elf_file *file;
};

struct elf_queue *elf_queue__new(elf_preparer *prepare, void *context)
{
	struct elf_queue *queue = xcalloc(1, sizeof(*queue));

	queue->prepare = prepare;
	queue->context = context;
	queue->settled_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&queue->lock, NULL);
	pthread_cond_init(&queue->is_idle, NULL);
	return queue;
}

static void settle(struct elf_queue *queue, struct elf_file *file, int err)
{
	elf_file__fail(file, err);
	elf_file__move_to(file, ELF_SETTLED);
	elf_file__put(file);
	eventfd_write(queue->settled_fd, 1);
}

static bool are_neighbours(const struct task *a, const struct task *b)
{
	return a->owner == b->owner && a->device == b->device;
}

static bool may_start(const struct elf_queue *queue, const struct task *task)
{
	size_t of_owner = 0, of_file_system = 0;

	vec_for_each(other, &queue->running) {
		of_owner += other->owner == task->owner;
		of_file_system += are_neighbours(other, task);
	}
	return of_file_system < MAX_OF_FILE_SYSTEM && of_owner < MAX_OF_OWNER &&
	       (queue->running.count < MAX_OF_ALL || !task->owner);
}

/* Those that wait for a file system which has stalled would each take as long to fail. */
static void fail_neighbours(struct elf_queue *queue, const struct task *stalled)
{
	size_t kept = 0;

	vec_for_each(task, &queue->waiting) {
		if (are_neighbours(task, stalled))
			settle(queue, task->file, -ETIMEDOUT);
		else
			queue->waiting.items[kept++] = *task;
	}
	queue->waiting.count = kept;
}

/* Returns the file that takes its turn, or NULL. */
static struct elf_file *finish(struct elf_queue *queue, struct elf_file *file)
{
	struct elf_file *next = NULL;
	size_t at = 0;

	pthread_mutex_lock(&queue->lock);
	while (queue->running.items[at].file != file)
		at++;
	if (file->error == -ETIMEDOUT)
		fail_neighbours(queue, &queue->running.items[at]);
	vec_remove(&queue->running, at);
	for (at = 0; at < queue->waiting.count && !next; at++) {
		if (!may_start(queue, &queue->waiting.items[at]))
			continue;
		next = queue->waiting.items[at].file;
		vec_push(&queue->running, queue->waiting.items[at]);
		vec_remove(&queue->waiting, at);
	}
	settle(queue, file, 0);
	pthread_cond_signal(&queue->is_idle);
	pthread_mutex_unlock(&queue->lock);
	return next;
}

static void *read_files(void *argument)
{
	struct thread_start start = *(struct thread_start *)argument;

	free(argument);
	for (struct elf_file *file = start.file; file; file = finish(start.queue, file)) {
		elf_file__index(file);
		if (!file->error)
			start.queue->prepare(start.queue->context, file);
	}
	return NULL;
}

static bool spawn_thread(struct elf_queue *queue, struct elf_file *file)
{
	struct thread_start *start = xmalloc(sizeof(*start));
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all;
	int err;

	*start = (struct thread_start){ queue, file };
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	err = pthread_create(&thread, &attributes, read_files, start);
	pthread_attr_destroy(&attributes);
	if (err)
		free(start);
	return !err;
}

void elf_queue__add(struct elf_queue *queue, struct elf_file *file)
{
	struct task task = { elf_file__get(file), file->origin.owner, file->origin.device };

	pthread_mutex_lock(&queue->lock);
	if (!may_start(queue, &task))
		vec_push(&queue->waiting, task);
	else if (spawn_thread(queue, file))
		vec_push(&queue->running, task);
	else
		settle(queue, file, -ECHILD);
	pthread_mutex_unlock(&queue->lock);
}

int elf_queue__fd(const struct elf_queue *queue)
{
	return queue->settled_fd;
}

bool elf_queue__is_busy(struct elf_queue *queue)
{
	bool is_busy = false;

	pthread_mutex_lock(&queue->lock);
	vec_for_each(task, &queue->running)
		is_busy |= !elf_file__has_stalled(task->file);
	pthread_mutex_unlock(&queue->lock);
	return is_busy;
}

void elf_queue__free(struct elf_queue *queue)
{
	if (!queue)
		return;
	pthread_mutex_lock(&queue->lock);
	vec_for_each(task, &queue->waiting)
		settle(queue, task->file, -ECANCELED);
	vec_free(&queue->waiting);
	vec_for_each(task, &queue->running)
		sandbox__cancel(task->file->sandbox);
	while (queue->running.count)
		pthread_cond_wait(&queue->is_idle, &queue->lock);
	pthread_mutex_unlock(&queue->lock);
	vec_free(&queue->running);
	pthread_cond_destroy(&queue->is_idle);
	pthread_mutex_destroy(&queue->lock);
	close(queue->settled_fd);
	free(queue);
}
