#include "top/terminal.h"

#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ESCAPE '\033'
/* The other screen, with no cursor and no wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[K"
#define CLEAR_BELOW "\033[J"
#define DEFAULT_HEIGHT 24
#define LAST_WRITE_PATIENCE_MS 2000
/* A terminal that says it has room may have little. */
#define TERMINAL_CHUNK 256

bool terminal_is_usable(void)
{
	const char *name = getenv("TERM");

	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && name && strcmp(name, "dumb") != 0 &&
	       tcgetpgrp(STDIN_FILENO) == getpgrp();
}

static void put(struct terminal *terminal, const char *text, size_t length)
{
	for (size_t i = 0; i < length; i++)
		vec_push(&terminal->unwritten, text[i]);
}

static void put_text(struct terminal *terminal, const char *text)
{
	put(terminal, text, strlen(text));
}

static bool is_ready(int fd, short events, int timeout_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = events }, 1, timeout_ms) > 0;
}

static bool flush(struct terminal *terminal, int timeout_ms)
{
	size_t chunk = terminal->is_full_screen ? TERMINAL_CHUNK : PIPE_BUF;

	while (terminal->unwritten.count && is_ready(STDOUT_FILENO, POLLOUT, timeout_ms)) {
		char *text = terminal->unwritten.items;
		ssize_t written = write(STDOUT_FILENO, text, MIN(terminal->unwritten.count, chunk));

		if (written <= 0)
			return false;
		memmove(text, text + written, terminal->unwritten.count -= (size_t)written);
	}
	return true;
}

bool terminal__flush(struct terminal *terminal)
{
	return flush(terminal, 0);
}

void terminal__enter(struct terminal *terminal)
{
	struct termios keys;

	tcgetattr(STDIN_FILENO, &terminal->before);
	keys = terminal->before;
	keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	terminal->is_full_screen = true;
	put_text(terminal, ENTER_SCREEN);
}

void terminal__leave(struct terminal *terminal)
{
	if (terminal->is_full_screen) {
		put_text(terminal, LEAVE_SCREEN);
		tcsetattr(STDIN_FILENO, TCSANOW, &terminal->before);
	}
	flush(terminal, LAST_WRITE_PATIENCE_MS);
	vec_free(&terminal->unwritten);
	terminal->is_full_screen = false;
}

size_t terminal_height(void)
{
	struct winsize size = { 0 };

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return size.ws_row ?: DEFAULT_HEIGHT;
}

static int read_byte(void)
{
	unsigned char byte;

	if (!is_ready(STDIN_FILENO, POLLIN, 0))
		return KEY_NONE;
	return read(STDIN_FILENO, &byte, 1) == 1 ? byte : KEY_HANGUP;
}

int terminal_read_key(void)
{
	int key = read_byte();

	if (key != ESCAPE)
		return key;
	if (read_byte() == KEY_NONE)
		return KEY_ESCAPE;
	/* The numbers of a sequence come before its letter. */
	do
		key = read_byte();
	while (key >= '0' && key <= ';');
	return key == 'A' ? KEY_UP : key == 'B' ? KEY_DOWN : ESCAPE;
}

bool terminal__show(struct terminal *terminal, const char *lines)
{
	if (terminal->unwritten.count > strlen(ENTER_SCREEN))
		return false;
	if (!terminal->is_full_screen) {
		put_text(terminal, lines);
		return true;
	}
	put_text(terminal, HOME);
	for (size_t room = terminal_height(); room && *lines; room--) {
		size_t length = strcspn(lines, "\n");

		put_text(terminal, CLEAR_LINE);
		put(terminal, lines, length);
		put_text(terminal, room > 1 ? "\n" : "");
		lines += length + (lines[length] == '\n');
		put_text(terminal, room > 1 && !*lines ? CLEAR_BELOW : "");
	}
	return true;
}
