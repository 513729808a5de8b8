/*
 * A full screen and single keys. Writing never waits: the same thread keeps probes within
 * budget.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <termios.h>

#include "util/vec.h"

enum {
	KEY_NONE,
	KEY_UP = 256,
	KEY_DOWN,
	KEY_ESCAPE,
	KEY_HANGUP,
};

struct terminal {
	bool is_full_screen;
	struct termios before;
	VEC(char) unwritten;
};

/* Whether standard input and output are a terminal that can show one. */
bool terminal_is_usable(void);
void terminal__enter(struct terminal *terminal);
/* Also writes what is left, with some patience. */
void terminal__leave(struct terminal *terminal);
size_t terminal_height(void);
int terminal_read_key(void);

/* In place of the last screen, or else after what was there. False if the reader is behind. */
bool terminal__show(struct terminal *terminal, const char *lines);
/* Writes what it can. False once nobody reads any more. */
bool terminal__flush(struct terminal *terminal);
