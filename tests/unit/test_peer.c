/* The owner of a connection's other end, in the states in which the kernel's answer misleads. */
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/peer.h"
#include "unit.h"

struct connection {
	int client;
	int server;
};

static struct sockaddr_in address_of(int fd)
{
	struct sockaddr_in address = { 0 };

	assert_false(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){ sizeof(address) }));
	return address;
}

static int socket_at(in_port_t port)
{
	struct sockaddr_in address = { AF_INET, port, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int fd = socket(AF_INET, SOCK_STREAM, 0);

	assert_false(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	assert_false(bind(fd, (struct sockaddr *)&address, sizeof(address)));
	return fd;
}

static struct connection connect_pair(void)
{
	int listener = socket_at(0);
	struct sockaddr_in address = address_of(listener);
	struct connection pair = { .client = socket_at(0) };

	assert_false(listen(listener, 1));
	assert_false(connect(pair.client, (struct sockaddr *)&address, sizeof(address)));
	pair.server = accept(listener, NULL, NULL);
	close(listener);
	return pair;
}

TEST(a_client_is_known_until_it_closes_its_socket)
{
	struct connection pair = connect_pair();
	struct stat client;
	struct peer peer;

	assert_false(fstat(pair.client, &client));
	assert_int_equal(peer__identify(&peer, pair.server), 0);
	assert_int_equal(peer.user, geteuid());
	assert_int_equal(peer.inode, client.st_ino);
	close(pair.client);
	assert_int_equal(peer__identify(&peer, pair.server), -ENOENT);
	close(pair.server);
}

/* As when a client's packets come from another host. */
TEST(a_listener_on_the_port_of_a_client_that_is_not_here_is_not_taken_for_it)
{
	struct connection pair = connect_pair();
	int listener = socket_at(address_of(pair.client).sin_port);
	struct peer peer;

	assert_false(listen(listener, 1));
	/* In repair mode, a socket goes without a word to its other end. */
	if (setsockopt(pair.client, IPPROTO_TCP, TCP_REPAIR, &(int){ 1 }, sizeof(int))) {
		print_message("TCP_REPAIR takes CAP_NET_ADMIN\n");
		skip();
	}
	close(pair.client);
	assert_int_equal(peer__identify(&peer, pair.server), -ENOENT);
	close(listener);
	close(pair.server);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_client_is_known_until_it_closes_its_socket),
		cmocka_unit_test(
			a_listener_on_the_port_of_a_client_that_is_not_here_is_not_taken_for_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
