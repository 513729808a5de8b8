#include "agent/listener.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/peer.h"
#include "util/alloc.h"

#define MAX_SECRET_SIZE (256 << 10)
#define MAX_TOKEN_LENGTH 4096
#define MAX_PORT 65535
#define BACKLOG 128
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define BLANKS " \t\r\n"

/* With only a port, as in ":9464", it is every IPv4 address. */
static int resolve(const char *address, struct addrinfo **found, struct error *error)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	const char *port = strrchr(address, ':');
	bool bracketed = *address == '[' && port && port[-1] == ']';
	char *node, *end = NULL;
	long number = port ? strtol(++port, &end, 10) : -1;
	int err;

	if (number < 0 || number > MAX_PORT || end == port || *end) {
		error__refuse(error, "--listen", address,
			      "give an address and a port, such as 127.0.0.1:9464 or [::1]:9464");
		return -EINVAL;
	}
	node = xstrndup(address + bracketed, (size_t)(port - 1 - address) - 2UL * bracketed);
	err = getaddrinfo(*node ? node : "0.0.0.0", port, &hints, found);
	if (err) {
		error__set(error, -EINVAL, "--listen: cannot find '%s': %s", node,
			   gai_strerror(err));
		error__cure(error, -EINVAL, "give an address of this host, such as 127.0.0.1:9464");
	}
	free(node);
	return err ? -EINVAL : 0;
}

static bool is_loopback(const struct sockaddr *address)
{
	if (address->sa_family == AF_INET6) {
		const struct in6_addr *node = &((const struct sockaddr_in6 *)address)->sin6_addr;

		return IN6_IS_ADDR_LOOPBACK(node) ||
		       (IN6_IS_ADDR_V4MAPPED(node) && node->s6_addr[12] == IN_LOOPBACKNET);
	}
	return ntohl(((const struct sockaddr_in *)address)->sin_addr.s_addr) >> 24 ==
	       IN_LOOPBACKNET;
}

static int check_exposure(const struct listener_options *options, const struct addrinfo *address,
			  struct error *error)
{
	if (is_loopback(address->ai_addr) || options->token_file || options->without_auth)
		return 0;
	error__set(error, -EINVAL,
		   "--listen %s would show the names and figures of all processes to the network",
		   options->address);
	return error__cure(error, -EINVAL, "add --token-file FILE, or --no-auth if you mean that");
}

int listener_options__check(const struct listener_options *options, struct error *error)
{
	struct addrinfo *address;
	int err;

	if (!options->certificate_file != !options->key_file) {
		error__set(error, -EINVAL, "TLS needs both a certificate and its key");
		return error__cure(error, -EINVAL, "give --tls-cert FILE and --tls-key FILE");
	}
	if (options->token_file && options->without_auth) {
		error__set(error, -EINVAL, "--token-file and --no-auth cannot go together");
		return error__cure(error, -EINVAL, "leave out one of them");
	}
	if (options->group && (options->token_file || options->without_auth)) {
		error__set(error, -EINVAL, "--group has no effect with --token-file or --no-auth");
		return error__cure(error, -EINVAL, "leave out one of them");
	}
	if (options->group && !find_group(options->group, &(gid_t){ 0 })) {
		error__refuse(error, "--group", options->group,
			      "give the name of a group that exists, or a number");
		return -EINVAL;
	}
	if (resolve(options->address, &address, error))
		return -EINVAL;
	err = check_exposure(options, address, error);
	freeaddrinfo(address);
	return err;
}

/* Without a byte order mark, and without blanks at either end. */
static int read_secret(const char *option, const char *path, char **secret, struct error *error)
{
	FILE *file = path ? fopen(path, "re") : NULL;
	char *text, *start;
	size_t size;
	int err = 0;

	if (!path)
		return 0;
	if (!file)
		return error__set(error, -errno, "%s: cannot read %s: %m", option, path);
	text = xcalloc(MAX_SECRET_SIZE + 2, 1);
	size = fread(text, 1, MAX_SECRET_SIZE + 1, file);
	if (ferror(file)) {
		err = error__set(error, -errno, "%s: cannot read %s: %m", option, path);
	} else if (size > MAX_SECRET_SIZE || strlen(text) < size) {
		error__set(error, -EINVAL, "%s: %s is %s", option, path,
			   size > MAX_SECRET_SIZE ? "larger than 256 KiB" : "binary, or UTF-16");
		err = error__cure(error, -EINVAL, "give a plain text file; PEM for TLS");
	}
	fclose(file);
	while (size && strchr(BLANKS, text[size - 1]))
		text[--size] = '\0';
	start = text + (strncmp(text, BYTE_ORDER_MARK, 3) ? 0 : 3);
	*secret = xstrdup(start + strspn(start, BLANKS));
	free(text);
	return err;
}

static int check_token(const char *token, const char *path, struct error *error)
{
	size_t length = 0;

	while (token[length] > ' ' && token[length] < 0x7f)
		length++;
	if (length && !token[length] && length <= MAX_TOKEN_LENGTH)
		return 0;
	error__set(error, -EINVAL, "--token-file: %s %s", path,
		   *token ? "is not one word of at most 4,096 ASCII characters" : "is empty");
	return error__cure(error, -EINVAL, "make a token with: openssl rand -hex 32 >%s", path);
}

static void describe(struct listener *listener)
{
	char node[NI_MAXHOST] = "", port[NI_MAXSERV] = "";
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);
	bool is_v6;

	memset(&bound, 0, sizeof(bound));
	getsockname(listener->fd, (struct sockaddr *)&bound, &size);
	getnameinfo((struct sockaddr *)&bound, size, node, sizeof(node), port, sizeof(port),
		    NI_NUMERICHOST | NI_NUMERICSERV);
	is_v6 = bound.ss_family == AF_INET6;
	listener->is_loopback = is_loopback((struct sockaddr *)&bound);
	snprintf(listener->url, sizeof(listener->url), "http%s://%s%s%s:%s",
		 listener->certificate ? "s" : "", is_v6 ? "[" : "", node, is_v6 ? "]" : "", port);
}

static int bind_socket(struct listener *listener, const struct listener_options *options,
		       const struct addrinfo *address, struct error *error)
{
	int err;

	listener->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (listener->fd >= 0 &&
	    !setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) &&
	    !bind(listener->fd, address->ai_addr, address->ai_addrlen) &&
	    !listen(listener->fd, BACKLOG)) {
		describe(listener);
		return 0;
	}
	err = -errno;
	error__set(error, err, "cannot listen on %s: %s", options->address, strerror(-err));
	return error__cure(error, err, "%s",
			   err == -EADDRINUSE
				   ? "stop what listens there, or choose another port with --listen"
				   : "give --listen an address of this host");
}

int listener__open(struct listener *listener, const struct listener_options *options,
		   struct error *error)
{
	struct addrinfo *address;
	int err;

	*listener = (struct listener){ .fd = -1 };
	if (!options->token_file && !options->without_auth)
		listener->group = options->group ?: DEFAULT_GROUP;
	if (read_secret("--token-file", options->token_file, &listener->token, error) ||
	    (listener->token && check_token(listener->token, options->token_file, error)) ||
	    read_secret("--tls-cert", options->certificate_file, &listener->certificate, error) ||
	    read_secret("--tls-key", options->key_file, &listener->key, error) ||
	    resolve(options->address, &address, error))
		return -EINVAL;
	/* A name may resolve to something else this time. */
	err = check_exposure(options, address, error)
		      ?: bind_socket(listener, options, address, error);
	freeaddrinfo(address);
	return err;
}

void listener__close(struct listener *listener)
{
	if (listener->fd >= 0)
		close(listener->fd);
	free(listener->token);
	free(listener->certificate);
	free(listener->key);
}
