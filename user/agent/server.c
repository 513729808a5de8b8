#include "agent/server.h"

#include <errno.h>
#include <fcntl.h>
#include <microhttpd.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/access.h"

#define MAX_CONNECTIONS 64U
/* Past this, a newcomer takes the place of whoever has been slowest to send a request. */
#define CROWD 32U
#define MAX_REQUEST_SIZE ((size_t)32 << 10)
#define THREAD_STACK_SIZE ((size_t)512 << 10)
#define MAX_UNSENT_BYTES ((size_t)48 << 20)
#define REQUEST_PATIENCE_NS (10 * NS_PER_S)
#define REPLY_PATIENCE_NS (60 * NS_PER_S)
#define REQUEST_NICENESS 10

struct client {
	int fd;
	bool has_asked;
	bool was_cut;	      /* and its thread has yet to notice */
	uint64_t deadline_ns; /* 0 while its reply is being made, and once it has been cut */
	size_t reply_size;
};

struct server {
	struct MHD_Daemon *daemon;
	const struct listener *listener;
	struct routes *routes;
	pthread_mutex_t lock;	      /* of the rest */
	VEC(struct client *) clients; /* the oldest first */
	size_t unsent_bytes;
};

static void cut(struct client *client)
{
	shutdown(client->fd, SHUT_RDWR);
	client->deadline_ns = 0;
	client->was_cut = true;
}

void server__sweep(struct server *server)
{
	uint64_t now = now_ns();

	/* The tracing thread waits for no thread of lower priority. */
	if (pthread_mutex_trylock(&server->lock))
		return;
	vec_for_each(client, &server->clients) {
		if ((*client)->deadline_ns && now > (*client)->deadline_ns)
			cut(*client);
	}
	pthread_mutex_unlock(&server->lock);
}

static struct client *admit(struct server *server, struct MHD_Connection *connection)
{
	struct client *client = xcalloc(1, sizeof(*client));
	size_t crowd = 0;

	/* A descriptor of our own, since the library closes its one before it tells us. */
	client->fd = fcntl(
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
		F_DUPFD_CLOEXEC, 0);
	client->deadline_ns = now_ns() + REQUEST_PATIENCE_NS;
	vec_for_each(other, &server->clients)
		crowd += !(*other)->was_cut;
	for (size_t i = 0; crowd >= CROWD && i < server->clients.count; i++) {
		if (!server->clients.items[i]->has_asked && server->clients.items[i]->deadline_ns) {
			cut(server->clients.items[i]);
			break;
		}
	}
	vec_push(&server->clients, client);
	return client;
}

static void dismiss(struct server *server, struct client *client)
{
	for (size_t i = server->clients.count; i--;) {
		if (server->clients.items[i] == client)
			vec_remove(&server->clients, i);
	}
	server->unsent_bytes -= client->reply_size;
	close(client->fd);
	free(client);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **client,
			  enum MHD_ConnectionNotificationCode code)
{
	struct server *server = context;

	pthread_mutex_lock(&server->lock);
	if (code == MHD_CONNECTION_NOTIFY_STARTED)
		*client = admit(server, connection);
	else
		dismiss(server, *client);
	pthread_mutex_unlock(&server->lock);
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name) ?: "";
}

static const char *argument(struct MHD_Connection *connection, const char *name)
{
	return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool has_room(struct server *server, struct client *client)
{
	bool has_room;

	pthread_mutex_lock(&server->lock);
	client->has_asked = true;
	client->deadline_ns = 0;
	has_room = server->unsent_bytes < MAX_UNSENT_BYTES;
	pthread_mutex_unlock(&server->lock);
	return has_room;
}

static void make_reply(struct server *server, struct MHD_Connection *connection,
		       struct client *client, const char *path, const char *method,
		       struct reply *reply)
{
	struct request request = {
		.path = path,
		.socket = client->fd,
		.seconds = argument(connection, "seconds"),
		.pid = argument(connection, "pid"),
		.comm = argument(connection, "comm"),
		.accepts_gzip = strstr(header(connection, MHD_HTTP_HEADER_ACCEPT_ENCODING), "gzip"),
	};

	if (!access__check(server->listener, &request,
			   header(connection, MHD_HTTP_HEADER_AUTHORIZATION), reply))
		return;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		reply__say(reply, MHD_HTTP_METHOD_NOT_ALLOWED, "use GET");
	else if (!has_room(server, client) && route_secrecy(path) != SHOWS_NOTHING)
		reply__say(reply, MHD_HTTP_TOO_MANY_REQUESTS,
			   "too many replies are unread; try again");
	else
		routes__answer(server->routes, &request, reply);
}

static void add_headers(struct MHD_Response *response, const struct reply *reply)
{
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, reply->type);
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
	MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
	if (reply->is_gzipped)
		MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_ENCODING, "gzip");
	if (reply->status == MHD_HTTP_UNAUTHORIZED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
	if (reply->status == MHD_HTTP_METHOD_NOT_ALLOWED)
		MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
}

static enum MHD_Result send_reply(struct server *server, struct MHD_Connection *connection,
				  struct client *client, const struct reply *reply)
{
	int fd = fflush(reply->body) ? -1 : fcntl(fileno(reply->body), F_DUPFD_CLOEXEC, 0);
	off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
	struct MHD_Response *response =
		size < 0 ? NULL : MHD_create_response_from_fd((size_t)size, fd);
	enum MHD_Result result;

	if (!response) {
		if (fd >= 0)
			close(fd);
		return MHD_NO;
	}
	pthread_mutex_lock(&server->lock);
	client->reply_size += (size_t)size;
	client->deadline_ns = now_ns() + REPLY_PATIENCE_NS;
	server->unsent_bytes += (size_t)size;
	pthread_mutex_unlock(&server->lock);
	add_headers(response, reply);
	result = MHD_queue_response(connection, reply->status, response);
	MHD_destroy_response(response);
	return result;
}

/* Answering at the first call leaves any body unread. */
static enum MHD_Result
on_request(void *context, struct MHD_Connection *connection, const char *path, const char *method,
	   const char *version __attribute__((unused)), const char *body __attribute__((unused)),
	   size_t *body_size __attribute__((unused)), void **state __attribute__((unused)))
{
	struct client *client =
		MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)
			->socket_context;
	struct reply reply = { .body = fdopen(memfd_create("reply", MFD_CLOEXEC), "w") };
	enum MHD_Result result;

	if (!reply.body)
		return MHD_NO;
	setpriority(PRIO_PROCESS, (id_t)gettid(), REQUEST_NICENESS);
	make_reply(context, connection, client, path, method, &reply);
	result = send_reply(context, connection, client, &reply);
	fclose(reply.body);
	return result;
}

struct server *server__start(struct listener *listener, struct routes *routes, struct error *error)
{
	struct server *server = xcalloc(1, sizeof(*server));
	unsigned int flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD |
			     MHD_USE_ITC | (listener->key ? MHD_USE_TLS : 0);
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, listener->fd, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_REQUEST_SIZE, NULL },
		{ MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)on_connection, server },
		{ listener->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, listener->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, listener->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1" },
		{ MHD_OPTION_END, 0, NULL },
	};

	server->listener = listener;
	server->routes = routes;
	pthread_mutex_init(&server->lock, NULL);
	server->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, server,
					  MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	listener->fd = -1;
	if (server->daemon)
		return server;
	free(server);
	error__set(error, -EINVAL, "cannot serve on %s%s", listener->url,
		   listener->key ? ": the certificate or its key was not accepted" : "");
	if (listener->key)
		error__cure(
			error, -EINVAL,
			"both must be PEM and belong together, and the key must have no passphrase");
	return NULL;
}

void server__stop(struct server *server)
{
	if (!server)
		return;
	MHD_stop_daemon(server->daemon);
	vec_free(&server->clients);
	free(server);
}
