#include "sandbox/sandbox.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "sandbox/pool.h"
#include "util/clock.h"
#include "util/vec.h"

/* For one call. Inflating a gigabyte takes about 5 s. */
#define MAX_CPU_NS (10 * NS_PER_S)
/* After a stall. It doubles, since each try may leave a parser that cannot be killed. */
#define FIRST_REST_NS (5 * NS_PER_S)

struct failure {
	sandbox_function *function;
	int err;
};

struct sandbox {
	const struct origin *origin;
	struct origin no_file;
	sandbox_setup *setup;
	struct patience patience;
	atomic_uint stalled_ms;
	atomic_bool is_cancelled;

	pthread_mutex_t lock; /* for a whole call, and for these */
	struct parser parser;
	VEC(struct failure) failures;
	uint64_t rest_ns;
	uint64_t rests_until_ns;
};

struct call {
	struct waiter waiter; /* first */
	struct sandbox *sandbox;
	bool is_starting; /* which touches no file, and so cannot stall */
	uint64_t checked_ns;
	unsigned int waited_ms;
	uint64_t first_cpu_ns, last_cpu_ns; /* as of the checks, which a quick call does without */
};

struct sandbox *sandbox__new(const struct origin *origin, sandbox_setup *setup,
			     struct patience patience)
{
	struct sandbox *sandbox = xcalloc(1, sizeof(*sandbox));

	sandbox->origin = origin;
	sandbox->setup = setup;
	sandbox->patience = patience;
	pthread_mutex_init(&sandbox->lock, NULL);
	return sandbox;
}

static void *set_up_nothing(const struct origin *origin)
{
	return (void *)origin;
}

struct sandbox *sandbox__new_for(uid_t owner, sandbox_setup *setup)
{
	struct sandbox *sandbox = sandbox__new(NULL, setup ?: set_up_nothing, USUAL_PATIENCE);

	sandbox->no_file = (struct origin){ -1, -1, .owner = owner };
	sandbox->origin = &sandbox->no_file;
	return sandbox;
}

void sandbox__free(struct sandbox *sandbox)
{
	if (!sandbox)
		return;
	pool_end(&sandbox->parser);
	pthread_mutex_destroy(&sandbox->lock);
	vec_free(&sandbox->failures);
	free(sandbox);
}

/* Time is counted in checks, so that a stop of gctrace or of the whole machine counts as one. */
static int check(struct waiter *waiter)
{
	struct call *call = (struct call *)waiter;
	struct sandbox *sandbox = call->sandbox;
	uint64_t cpu_ns;

	if (now_ns() - call->checked_ns < CHECK_EVERY_MS * NS_PER_MS)
		return 0;
	call->checked_ns = now_ns();
	call->waited_ms += CHECK_EVERY_MS;
	cpu_ns = sandbox->parser.pid ? clock_ns(sandbox->parser.clock) : 0;
	if (cpu_ns > call->last_cpu_ns || call->is_starting)
		sandbox->stalled_ms = 0;
	else
		sandbox->stalled_ms += CHECK_EVERY_MS;
	call->first_cpu_ns = call->first_cpu_ns ?: cpu_ns;
	call->last_cpu_ns = MAX(call->last_cpu_ns, cpu_ns);
	if (sandbox->is_cancelled)
		return -ECANCELED;
	if (sandbox->stalled_ms > sandbox->patience.stall_ms ||
	    call->waited_ms > sandbox->patience.total_ms)
		return -ETIMEDOUT;
	return call->last_cpu_ns - call->first_cpu_ns > MAX_CPU_NS ? -E2BIG : 0;
}

static struct call call__begin(struct sandbox *sandbox)
{
	return (struct call){ { check }, sandbox, .checked_ns = now_ns() };
}

/* A parser that has been taken over may send any word. */
static int error_in(int64_t word)
{
	return word < -EHWPOISON || word > 0 ? -EFAULT : (int)word;
}

static int start(struct call *call)
{
	struct sandbox *sandbox = call->sandbox;
	int channel = pool_submit(sandbox->origin, sandbox->setup), err;
	struct packet hello;

	if (channel < 0)
		return channel;
	call->is_starting = true;
	err = channel__receive(channel, &hello, 0, 0, &call->waiter);
	call->is_starting = false;
	if (!err && hello.word > 0) {
		pool_add(&sandbox->parser, (int)hello.word, channel);
		call->first_cpu_ns = call->last_cpu_ns = 0;
		return 0;
	}
	close(channel);
	return err ?: hello.word == -EDQUOT ? -EDQUOT : -ECHILD;
}

static int try_call(struct call *call, const struct packet *request, struct message *answer,
		    size_t limit)
{
	struct parser *parser = &call->sandbox->parser;
	struct packet reply = { 0 };
	int err = parser->pid ? 0 : start(call);

	err = err ?: channel__send(parser->channel, request, &call->waiter);
	err = err ?: channel__receive(parser->channel, &reply, limit, 0, &call->waiter);
	err = err ?: error_in(reply.word);
	if (err) {
		packet__clear(&reply);
		pool_end(parser);
	}
	*answer = reply.message;
	return err;
}

static int known_failure(const struct sandbox *sandbox, sandbox_function *function)
{
	vec_for_each(failure, &sandbox->failures) {
		if (failure->function == function)
			return failure->err;
	}
	return sandbox->is_cancelled		    ? -ECANCELED
	       : now_ns() < sandbox->rests_until_ns ? -ETIMEDOUT
						    : 0;
}

static int call_claimed(struct sandbox *sandbox, sandbox_function *function,
			const struct message *request, struct message *answer, size_t limit)
{
	struct packet packet = { .word = word_of_function(function), .message = *request };
	struct call call = call__begin(sandbox);
	bool has_run;
	int err = try_call(&call, &packet, answer, limit);

	/* It was killed. If that happens again, it is for want of memory, or the broker cannot run.
	 */
	if (err == -EPIPE) {
		err = start(&call);
		has_run = !err;
		err = err ?: try_call(&call, &packet, answer, limit);
		if (err == -EPIPE)
			err = has_run ? -E2BIG : -ECHILD;
	}
	if (err == -ETIMEDOUT) {
		sandbox->rest_ns = 2 * sandbox->rest_ns ?: FIRST_REST_NS;
		sandbox->rests_until_ns = now_ns() + sandbox->rest_ns;
	}
	if (err && !error_may_pass(err))
		vec_push(&sandbox->failures, (struct failure){ function, err });
	pool_release(&sandbox->parser, call.last_cpu_ns - call.first_cpu_ns);
	sandbox->stalled_ms = 0;
	return err;
}

int sandbox__call(struct sandbox *sandbox, sandbox_function *function,
		  const struct message *request, struct message *answer, size_t limit)
{
	int err;

	*answer = (struct message){ 0 };
	pthread_mutex_lock(&sandbox->lock);
	err = known_failure(sandbox, function);
	if (!err && !pool_claim(&sandbox->parser, sandbox->origin->owner))
		err = -EDQUOT;
	err = err ?: call_claimed(sandbox, function, request, answer, limit);
	pthread_mutex_unlock(&sandbox->lock);
	return err;
}

int sandbox__find_handle(struct sandbox *sandbox)
{
	int channel = pool_submit(sandbox->origin, NULL), err;
	struct call call = call__begin(sandbox);
	struct packet found;

	if (channel < 0)
		return channel;
	err = channel__receive(channel, &found, MAX_JOB_SIZE, 1, &call.waiter);
	close(channel);
	message__clear(&found.message);
	sandbox->stalled_ms = 0;
	if (err)
		return err == -EPIPE ? -ECHILD : err;
	return found.fd_count ? found.fds[0] : (int)found.word;
}

unsigned int sandbox__stalled_ms(const struct sandbox *sandbox)
{
	return sandbox->stalled_ms;
}

void sandbox__cancel(struct sandbox *sandbox)
{
	sandbox->is_cancelled = true;
}
