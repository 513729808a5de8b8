#include "agent/routes.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdarg.h>

#include "agent/exposition.h"
#include "report/report.h"
#include "util/gzip.h"

#define MAX_WRITERS 2
#define MAX_WAITERS 4
#define MAX_SECONDS 3600
#define WRITER_PATIENCE_NS (10 * NS_PER_S)
#define MAX_SILENCE_NS (10 * NS_PER_S)

struct route {
	const char *path;
	void (*answer)(struct routes *routes, const struct route *route,
		       const struct request *request, struct reply *reply);
	const char *type;
	const char *format; /* of a view */
	enum metric metric;
	bool is_pprof;
	enum secrecy secrecy;
};

void routes__init(struct routes *routes, struct mailbox *mailbox, bool has_live)
{
	*routes = (struct routes){ .mailbox = mailbox, .has_live = has_live };
	sem_init(&routes->writers, 0, MAX_WRITERS);
	sem_init(&routes->waiters, 0, MAX_WAITERS);
}

void reply__say(struct reply *reply, unsigned int status, const char *format, ...)
{
	va_list args;

	reply->status = status;
	reply->type = "text/plain; charset=utf-8";
	va_start(args, format);
	vfprintf(reply->body, format, args);
	va_end(args);
	fputc('\n', reply->body);
}

static void say_stopping(struct reply *reply)
{
	reply__say(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "the agent is stopping");
}

static void answer_health(struct routes *routes, const struct route *route __attribute__((unused)),
			  const struct request *request __attribute__((unused)),
			  struct reply *reply)
{
	if (mailbox__silence_ns(routes->mailbox) < MAX_SILENCE_NS)
		reply__say(reply, MHD_HTTP_OK, "ok");
	else
		reply__say(reply, MHD_HTTP_SERVICE_UNAVAILABLE, "tracing is stuck");
}

static void answer_metrics(struct routes *routes, const struct route *route __attribute__((unused)),
			   const struct request *request, struct reply *reply)
{
	char *text = NULL;
	size_t size = 0;
	struct job job = { JOB_METRICS, .metrics = open_memstream(&text, &size) };
	bool is_done = job.metrics && mailbox__ask(routes->mailbox, &job);
	gzFile file;

	if (job.metrics)
		fclose(job.metrics);
	file = is_done ? gzip_open(fileno(reply->body), request->accepts_gzip) : NULL;
	if (file) {
		gzfwrite(text, 1, size, file);
		reply->is_gzipped = request->accepts_gzip;
		if (gzip_close(file))
			reply->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
	} else {
		say_stopping(reply);
	}
	free(text);
}

/* False, with the reply made, if it is given and is not a number from 1 to `most`. */
static bool parse_number(const char *name, const char *text, long most, long *number,
			 struct reply *reply)
{
	char *end = NULL;

	*number = text ? strtol(text, &end, 10) : 0;
	if (!text || (*number > 0 && *number <= most && !*end))
		return true;
	reply__say(reply, MHD_HTTP_BAD_REQUEST, "%s must be a whole number from 1 to %ld", name,
		   most);
	return false;
}

static bool take_turn(struct routes *routes, struct reply *reply)
{
	struct timespec until = deadline_after(WRITER_PATIENCE_NS);

	if (!sem_clockwait(&routes->writers, CLOCK_MONOTONIC, &until))
		return true;
	reply__say(reply, MHD_HTTP_TOO_MANY_REQUESTS,
		   "too many profiles are being made; try again");
	return false;
}

/* False, with the reply made, if nothing came of it. */
static bool run_job(struct routes *routes, struct job *job, struct reply *reply)
{
	if (!mailbox__ask(routes->mailbox, job))
		say_stopping(reply);
	else if (!job->view && !job->window)
		reply__say(reply, MHD_HTTP_NOT_FOUND,
			   "process %d is not being traced; ?comm= has those that have ended too",
			   job->query.pid);
	else
		return true;
	return false;
}

static void write_view(struct routes *routes, const struct route *route, struct job *job,
		       struct reply *reply)
{
	struct report_options options = { .metric = route->metric };
	bool is_cumulative = !job->window;
	struct error ignored;

	if (!take_turn(routes, reply))
		return;
	job->kind = JOB_VIEW;
	if (run_job(routes, job, reply)) {
		/* A duration would make it a difference, to Parca. */
		if (is_cumulative && job->view_kind == VIEW_SAMPLES) {
			job->view->start_unix_ns += job->view->duration_ns;
			job->view->duration_ns = 0;
		}
		if (format__write(format__by_name(route->format, &ignored), job->view, &options,
				  reply->body))
			reply->status = MHD_HTTP_INTERNAL_SERVER_ERROR;
		profile__free(job->view);
	}
	sem_post(&routes->writers);
}

/* False if the agent stops or the client leaves meanwhile. */
static bool wait_for_seconds(struct routes *routes, const struct request *request, long seconds)
{
	struct pollfd hangup = { .fd = request->socket, .events = POLLRDHUP };

	while (seconds-- > 0) {
		if (!mailbox__sleep(routes->mailbox, NS_PER_S) || poll(&hangup, 1, 0) > 0)
			return false;
	}
	return true;
}

static void write_window(struct routes *routes, const struct route *route,
			 const struct request *request, struct job *job, long seconds,
			 struct reply *reply)
{
	if (sem_trywait(&routes->waiters)) {
		reply__say(reply, MHD_HTTP_TOO_MANY_REQUESTS,
			   "%d requests with ?seconds= are under way already", MAX_WAITERS);
		return;
	}
	job->kind = JOB_OPEN_WINDOW;
	if (run_job(routes, job, reply)) {
		if (wait_for_seconds(routes, request, seconds))
			write_view(routes, route, job, reply);
		else
			say_stopping(reply);
	}
	job->kind = JOB_CLOSE_WINDOW;
	if (job->window)
		mailbox__ask(routes->mailbox, job);
	sem_post(&routes->waiters);
}

static void answer_view(struct routes *routes, const struct route *route,
			const struct request *request, struct reply *reply)
{
	struct job job = { .query.comm = request->comm,
			   .view_kind = route->is_pprof ? VIEW_SAMPLES : VIEW_RECORDING };
	long pid, seconds;

	if (!parse_number("pid", request->pid, INT32_MAX, &pid, reply) ||
	    !parse_number("seconds", request->seconds, MAX_SECONDS, &seconds, reply))
		return;
	job.query.pid = (int)pid;
	if (route->metric == METRIC_LIVE_BYTES && !routes->has_live)
		reply__say(
			reply, MHD_HTTP_NOT_FOUND,
			"the live heap is not known: start the agent with --live, or see /debug/pprof/allocs for what was allocated");
	else if (seconds)
		write_window(routes, route, request, &job, seconds, reply);
	else
		write_view(routes, route, &job, reply);
}

static const struct route table[] = {
	{ "/", answer_view, "text/html; charset=utf-8", .format = "html" },
	{ "/healthz", .answer = answer_health, .secrecy = SHOWS_NOTHING },
	{ "/metrics", answer_metrics, .type = EXPOSITION_TYPE, .secrecy = SHOWS_FIGURES },
	{ "/recording", answer_view, "application/gzip", .format = "json.gz" },
	{ "/debug/pprof/allocs", answer_view, "application/octet-stream", "pprof",
	  METRIC_ALLOC_BYTES, .is_pprof = true },
	{ "/debug/pprof/heap", answer_view, "application/octet-stream", "pprof", METRIC_LIVE_BYTES,
	  .is_pprof = true },
};

static const struct route *find_route(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(table); i++) {
		if (!strcmp(table[i].path, path))
			return &table[i];
	}
	return NULL;
}

enum secrecy route_secrecy(const char *path)
{
	const struct route *route = find_route(path);

	return route ? route->secrecy : SHOWS_FIGURES;
}

void routes__answer(struct routes *routes, const struct request *request, struct reply *reply)
{
	const struct route *route = find_route(request->path);

	if (route) {
		reply->status = MHD_HTTP_OK;
		reply->type = route->type;
		route->answer(routes, route, request, reply);
		return;
	}
	reply__say(reply, MHD_HTTP_NOT_FOUND, "no such path; there are:");
	for (size_t i = 0; i < ARRAY_SIZE(table); i++)
		fprintf(reply->body, "%s\n", table[i].path);
}
