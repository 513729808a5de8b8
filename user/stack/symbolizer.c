/*
 * One thread works at a time, so that one set of caches stays warm, and it takes the next sample
 * from the user who has had the least of its time. Naming reads files and memory that a target
 * controls, so any sample may take for ever. While the thread is stuck on one, a spare thread with
 * caches of its own serves the other processes.
 *
 * The comments in the structs say who owns what: the loop, the thread that is serving the queue, or
 * whoever holds the lock. The lock is never held while a stack is named.
 */
#include "stack/symbolizer.h"

#include <errno.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "profile/diagnostics.h"
#include "util/clock.h"

#define MAX_THREADS 16
#define MAX_THREADS_OF_USER 2
/* Long enough that a busy machine seldom passes for a stall. */
#define STALL_NS (100 * NS_PER_MS)
#define SPARE_CACHE_LIFE_NS (10 * NS_PER_S)
/* The loop is woken once for a batch, or this often in a long one. */
#define REPORT_EVERY_NS (5 * NS_PER_MS)
/* Samplers that can back off stay within this much. */
#define BACKOFF_MEMORY (16 << 20)

struct job {
	struct queued_event result;
	bool is_ready;		  /* atomic; the result is the loop's once it is set */
	unsigned int references;  /* atomic: a job that was given up may still be worked on */
	struct job *next;	  /* the loop's */
	struct job *next_waiting; /* under the lock */
	uint64_t added_ns;
	size_t size;
	struct queued_sample *work; /* of a sample; in `bytes` */
	_Alignas(uint64_t) char bytes[];
};

struct user {
	uid_t id;
	size_t bytes; /* the loop's */
	/* Under the lock. */
	unsigned int queues;
	unsigned int threads;
	uint64_t served_ns;
};

struct stack_queue {
	struct symbolizer *symbolizer;
	struct user *user;
	struct target_view *view; /* the serving thread's */
	/* The loop's. */
	const struct address_space *space;
	uint64_t sent_version;
	struct job *first, **last;
	size_t bytes;
	/* Under the lock. */
	struct job *first_waiting, **last_waiting;
	struct job *running;
	bool is_closed;
};

struct thread {
	struct symbolizer *symbolizer;
	pthread_t id;
	pthread_cond_t has_work;
	/* Under the lock. */
	bool is_started;
	uint64_t busy_since_ns; /* with one sample; or 0 */
	/* Its own. */
	struct stack_resolver *resolver;
	struct profile *diagnostics;
	uint64_t counted_cpu_ns;
	uint64_t report_due_ns; /* or 0 */
};

struct symbolizer {
	int event_fd;
	size_t bytes; /* the loop's */
	pthread_mutex_t lock;
	/* Under the lock. */
	struct thread threads[MAX_THREADS];
	VEC(struct stack_queue *) waiting; /* the one that was served longest ago first */
	struct hashmap users;
	uint64_t least_served_ns;
	struct profile *diagnostics;
	uint64_t cpu_ns;
	unsigned int references;
	bool is_closed;
};

static void job__put(struct job *job)
{
	if (__atomic_sub_fetch(&job->references, 1, __ATOMIC_ACQ_REL))
		return;
	if (job->work) {
		address_space__clear(&job->work->space);
		elf_file__put(job->work->origin.file);
	}
	named_stack__free(job->result.stack);
	free(job);
}

static bool job__is_ready(const struct job *job)
{
	return __atomic_load_n(&job->is_ready, __ATOMIC_ACQUIRE);
}

/* Without the lock, since closing its files may take time. */
static void destroy_queue(struct stack_queue *queue)
{
	struct symbolizer *symbolizer = queue->symbolizer;

	target_view__free(queue->view);
	pthread_mutex_lock(&symbolizer->lock);
	if (!--queue->user->queues) {
		hashmap__remove(&symbolizer->users, queue->user->id);
		free(queue->user);
	}
	pthread_mutex_unlock(&symbolizer->lock);
	free(queue);
}

/* Also lets go of the lock. */
static void symbolizer__put(struct symbolizer *symbolizer)
{
	bool is_last = !--symbolizer->references;

	pthread_mutex_unlock(&symbolizer->lock);
	if (!is_last)
		return;
	close(symbolizer->event_fd);
	vec_free(&symbolizer->waiting);
	hashmap__clear(&symbolizer->users);
	profile__free(symbolizer->diagnostics);
	free(symbolizer);
}

static void stop_waiting(struct stack_queue *queue)
{
	struct symbolizer *symbolizer = queue->symbolizer;

	for (size_t i = 0; i < symbolizer->waiting.count; i++) {
		if (symbolizer->waiting.items[i] == queue) {
			vec_remove(&symbolizer->waiting, i);
			break;
		}
	}
}

/* The queue for an idle thread to serve; NULL if there is none, or another thread will get to it.
 */
static struct stack_queue *next_to_serve(const struct symbolizer *symbolizer, uint64_t now)
{
	struct stack_queue *best = NULL;

	for (size_t i = 0; i < MAX_THREADS; i++) {
		uint64_t since_ns = symbolizer->threads[i].busy_since_ns;

		if (since_ns && now < since_ns + STALL_NS)
			return NULL;
	}
	vec_for_each(queue, &symbolizer->waiting) {
		const struct user *user = (*queue)->user;

		if (!(*queue)->running && user->threads < MAX_THREADS_OF_USER &&
		    (!best || user->served_ns < best->user->served_ns))
			best = *queue;
	}
	return best;
}

static struct job *begin_job(struct thread *thread, struct stack_queue *queue, uint64_t now)
{
	struct symbolizer *symbolizer = thread->symbolizer;
	struct job *job = queue->running = queue->first_waiting;

	__atomic_fetch_add(&job->references, 1, __ATOMIC_RELAXED);
	stop_waiting(queue);
	queue->first_waiting = job->next_waiting;
	if (queue->first_waiting)
		vec_push(&symbolizer->waiting, queue);
	queue->user->threads++;
	symbolizer->least_served_ns = MAX(symbolizer->least_served_ns, queue->user->served_ns);
	thread->busy_since_ns = now;
	thread->report_due_ns = thread->report_due_ns ?: now + REPORT_EVERY_NS;
	return job;
}

/* With the lock held, which it lets go of meanwhile. */
static void serve(struct thread *thread, struct stack_queue *queue, uint64_t now)
{
	struct symbolizer *symbolizer = thread->symbolizer;
	struct job *job = begin_job(thread, queue, now);
	struct named_stack *stack;
	uint64_t took_ns;
	bool is_closed;

	pthread_mutex_unlock(&symbolizer->lock);
	thread->resolver = thread->resolver ?: stack_resolver__new(thread->diagnostics);
	stack = target_view__resolve(queue->view, thread->resolver, job->work);
	took_ns = now_ns() - now;
	pthread_mutex_lock(&symbolizer->lock);
	/* Beyond that, it kept nobody waiting. */
	queue->user->served_ns += MIN(took_ns, STALL_NS);
	queue->user->threads--;
	queue->running = NULL;
	if (thread->diagnostics->diagnostics.list.count)
		diagnostics__move(symbolizer->diagnostics, thread->diagnostics);
	if (!job__is_ready(job)) {
		job->result.stack = stack;
		job->result.naming_ns = took_ns;
		__atomic_fetch_sub(&job->references, 1, __ATOMIC_RELAXED);
		__atomic_store_n(&job->is_ready, true, __ATOMIC_RELEASE);
	} else {
		is_closed = queue->is_closed;
		pthread_mutex_unlock(&symbolizer->lock);
		named_stack__free(stack);
		job__put(job);
		if (is_closed)
			destroy_queue(queue);
		pthread_mutex_lock(&symbolizer->lock);
	}
	thread->busy_since_ns = 0;
}

static void report(struct thread *thread)
{
	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	__atomic_fetch_add(&thread->symbolizer->cpu_ns, cpu_ns - thread->counted_cpu_ns,
			   __ATOMIC_RELAXED);
	thread->counted_cpu_ns = cpu_ns;
	thread->report_due_ns = 0;
	eventfd_write(thread->symbolizer->event_fd, 1);
}

static void drop_caches(struct thread *thread)
{
	stack_resolver__free(thread->resolver);
	thread->resolver = NULL;
}

/* Returns false if a spare thread has been idle for so long that it should drop its caches. */
static bool await_work(struct thread *thread)
{
	struct symbolizer *symbolizer = thread->symbolizer;
	struct timespec deadline = deadline_after(SPARE_CACHE_LIFE_NS);

	if (thread == symbolizer->threads || !thread->resolver)
		return !pthread_cond_wait(&thread->has_work, &symbolizer->lock);
	return !pthread_cond_clockwait(&thread->has_work, &symbolizer->lock, CLOCK_MONOTONIC,
				       &deadline);
}

static void without_lock(struct thread *thread, void (*act)(struct thread *thread))
{
	pthread_mutex_unlock(&thread->symbolizer->lock);
	act(thread);
	pthread_mutex_lock(&thread->symbolizer->lock);
}

static void *run_thread(void *argument)
{
	struct thread *thread = argument;
	struct symbolizer *symbolizer = thread->symbolizer;

	prctl(PR_SET_NAME, "symbolizer");
	thread->diagnostics = profile__new();
	pthread_mutex_lock(&symbolizer->lock);
	while (!symbolizer->is_closed) {
		uint64_t now = now_ns();
		struct stack_queue *queue = next_to_serve(symbolizer, now);

		if (thread->report_due_ns && (!queue || now >= thread->report_due_ns))
			without_lock(thread, report);
		else if (queue)
			serve(thread, queue, now);
		else if (!await_work(thread))
			without_lock(thread, drop_caches);
	}
	without_lock(thread, drop_caches);
	profile__free(thread->diagnostics);
	symbolizer__put(symbolizer);
	return NULL;
}

static int start_thread(struct symbolizer *symbolizer, struct thread *thread)
{
	int err;

	thread->symbolizer = symbolizer;
	pthread_cond_init(&thread->has_work, NULL);
	err = pthread_create(&thread->id, NULL, run_thread, thread);
	thread->is_started = !err;
	symbolizer->references += !err;
	return -err;
}

struct symbolizer *symbolizer__new(struct error *error)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
	int err;

	symbolizer->references = 1;
	symbolizer->diagnostics = profile__new();
	symbolizer->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&symbolizer->lock, NULL);
	pthread_mutex_lock(&symbolizer->lock);
	err = symbolizer->event_fd < 0 ? -errno : start_thread(symbolizer, symbolizer->threads);
	pthread_mutex_unlock(&symbolizer->lock);
	if (!err)
		return symbolizer;
	symbolizer__free(symbolizer);
	error__set(error, err, "cannot start the thread that names stacks: %s", strerror(-err));
	error__cure(error, err,
		    "raise the limit on processes: ulimit -u, or the cgroup's pids.max");
	return NULL;
}

void symbolizer__free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	pthread_mutex_lock(&symbolizer->lock);
	symbolizer->is_closed = true;
	for (struct thread *thread = symbolizer->threads;
	     thread < symbolizer->threads + MAX_THREADS && thread->is_started; thread++) {
		if (thread->busy_since_ns) {
			pthread_detach(thread->id);
			continue;
		}
		pthread_cond_signal(&thread->has_work);
		pthread_mutex_unlock(&symbolizer->lock);
		pthread_join(thread->id, NULL);
		pthread_mutex_lock(&symbolizer->lock);
	}
	symbolizer__put(symbolizer);
}

void symbolizer__flush(struct symbolizer *symbolizer)
{
	struct thread *idle = NULL;

	pthread_mutex_lock(&symbolizer->lock);
	if (next_to_serve(symbolizer, now_ns())) {
		for (size_t i = 0; !idle && i < MAX_THREADS; i++)
			idle = symbolizer->threads[i].busy_since_ns ? NULL
								    : &symbolizer->threads[i];
	}
	if (idle && !idle->is_started)
		start_thread(symbolizer, idle);
	pthread_mutex_unlock(&symbolizer->lock);
	if (idle)
		pthread_cond_signal(&idle->has_work);
}

int symbolizer__fd(const struct symbolizer *symbolizer)
{
	return symbolizer->event_fd;
}

void symbolizer__acknowledge(struct symbolizer *symbolizer, struct profile *profile)
{
	eventfd_t reports;

	eventfd_read(symbolizer->event_fd, &reports);
	pthread_mutex_lock(&symbolizer->lock);
	diagnostics__move(profile, symbolizer->diagnostics);
	pthread_mutex_unlock(&symbolizer->lock);
}

uint64_t symbolizer__cpu_ns(struct symbolizer *symbolizer)
{
	return __atomic_load_n(&symbolizer->cpu_ns, __ATOMIC_RELAXED);
}

struct stack_queue *stack_queue__new(struct symbolizer *symbolizer, const struct process *process,
				     const struct address_space *space, uint64_t born_ns)
{
	struct stack_queue *queue = xcalloc(1, sizeof(*queue));
	struct hashmap_entry *entry;
	uid_t user;

	queue->symbolizer = symbolizer;
	queue->space = space;
	queue->view = target_view__new(process, born_ns, &user);
	pthread_mutex_lock(&symbolizer->lock);
	entry = hashmap__insert(&symbolizer->users, user);
	queue->user = entry->pointer = entry->pointer ?: xcalloc(1, sizeof(*queue->user));
	queue->user->id = user;
	queue->user->queues++;
	pthread_mutex_unlock(&symbolizer->lock);
	return queue;
}

void stack_queue__free(struct stack_queue *queue)
{
	bool is_in_use;

	if (!queue)
		return;
	stack_queue__give_up(queue);
	while (queue->first)
		stack_queue__pop(queue);
	pthread_mutex_lock(&queue->symbolizer->lock);
	is_in_use = queue->is_closed = queue->running;
	pthread_mutex_unlock(&queue->symbolizer->lock);
	if (!is_in_use)
		destroy_queue(queue);
}

void stack_queue__note_exec(struct stack_queue *queue)
{
	target_view__note_exec(queue->view);
}

/*
 * How much more it may take. The more a process and its user hold, the more they must leave free,
 * so that whoever has little waiting always finds room.
 */
static size_t room_of(const struct stack_queue *queue)
{
	size_t unused = SYMBOLIZER_MEMORY - queue->symbolizer->bytes;
	size_t held = (queue->bytes + queue->user->bytes) / 2;

	return unused > held ? (unused - held) / 2 : 0;
}

static struct job *append_job(struct stack_queue *queue, size_t size, size_t charged)
{
	struct job *job = xmalloc(sizeof(*job) + size);

	*job = (struct job){ .references = 1,
			     .added_ns = now_ns(),
			     .size = sizeof(*job) + charged };
	*(queue->first ? queue->last : &queue->first) = job;
	queue->last = &job->next;
	queue->bytes += job->size;
	queue->user->bytes += job->size;
	queue->symbolizer->bytes += job->size;
	return job;
}

static void start_waiting(struct stack_queue *queue, struct job *job)
{
	struct symbolizer *symbolizer = queue->symbolizer;

	pthread_mutex_lock(&symbolizer->lock);
	if (!queue->first_waiting) {
		queue->last_waiting = &queue->first_waiting;
		vec_push(&symbolizer->waiting, queue);
		/* A user who was idle has saved nothing up. */
		queue->user->served_ns = MAX(queue->user->served_ns, symbolizer->least_served_ns);
	}
	*queue->last_waiting = job;
	queue->last_waiting = &job->next_waiting;
	pthread_mutex_unlock(&symbolizer->lock);
}

static size_t size_of_sample(const struct sample_event *sample)
{
	size_t pages = sample->note_pages;

	for (size_t i = 0; i < ARRAY_SIZE(sample->stacks); i++)
		pages += sample->stacks[i].pages;
	return sizeof(*sample) + pages * SNAPSHOT_PAGE;
}

/* On a sample that was given up: any other would only wait behind it. */
static bool is_stuck(struct stack_queue *queue)
{
	bool is_stuck;

	pthread_mutex_lock(&queue->symbolizer->lock);
	is_stuck = queue->running && job__is_ready(queue->running) &&
		   now_ns() > queue->running->added_ns + STALL_NS;
	pthread_mutex_unlock(&queue->symbolizer->lock);
	return is_stuck;
}

bool stack_queue__add_sample(struct stack_queue *queue, const struct sample_event *sample,
			     const struct sample_origin *origin)
{
	const struct address_space *space = queue->space;
	bool has_new_space = queue->sent_version != space->version;
	size_t size = offsetof(struct queued_sample, sample) + size_of_sample(sample);
	size_t charged = size + (has_new_space ? address_space__memory(space) : 0);
	struct queued_sample *work;
	struct job *job;

	if (sizeof(*job) + charged + queue->bytes / 8 > room_of(queue) ||
	    (!queue->first && is_stuck(queue)))
		return false;
	job = append_job(queue, size, charged);
	work = job->work = (struct queued_sample *)job->bytes;
	work->origin = *origin;
	elf_file__get(origin->file);
	work->space = (struct address_space){ 0 };
	if (has_new_space)
		address_space__copy(&work->space, space);
	queue->sent_version = space->version;
	job->result.header = memcpy(job->bytes + offsetof(struct queued_sample, sample), sample,
				    size_of_sample(sample));
	start_waiting(queue, job);
	return true;
}

bool stack_queue__add_event(struct stack_queue *queue, const struct event_header *event,
			    size_t size)
{
	struct job *job;

	if (sizeof(*job) + size > room_of(queue))
		return false;
	job = append_job(queue, size, size);
	job->result.header = memcpy(job->bytes, event, size);
	job->is_ready = true;
	return true;
}

const struct queued_event *stack_queue__peek(struct stack_queue *queue)
{
	return queue->first && job__is_ready(queue->first) ? &queue->first->result : NULL;
}

void stack_queue__pop(struct stack_queue *queue)
{
	struct job *job = queue->first;

	queue->first = job->next;
	queue->bytes -= job->size;
	queue->user->bytes -= job->size;
	queue->symbolizer->bytes -= job->size;
	job__put(job);
}

uint64_t stack_queue__oldest_ns(const struct stack_queue *queue)
{
	return queue->first ? queue->first->added_ns : UINT64_MAX;
}

static void lose(struct job *job)
{
	job->result.is_lost = true;
	__atomic_store_n(&job->is_ready, true, __ATOMIC_RELEASE);
}

void stack_queue__give_up(struct stack_queue *queue)
{
	pthread_mutex_lock(&queue->symbolizer->lock);
	if (queue->running)
		lose(queue->running);
	for (; queue->first_waiting; queue->first_waiting = queue->first_waiting->next_waiting)
		lose(queue->first_waiting);
	stop_waiting(queue);
	pthread_mutex_unlock(&queue->symbolizer->lock);
	/* One of them may have had the latest address space. */
	queue->sent_version = 0;
}

uint64_t stack_queue__backoff(const struct stack_queue *queue)
{
	return queue->bytes ? sampler__backoff(MIN(queue->bytes + room_of(queue), BACKOFF_MEMORY),
					       queue->bytes)
			    : 1;
}
