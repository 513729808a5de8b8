/* Leaves a process of one thread nothing but its descriptors and its memory. */
#pragma once

#include <stdbool.h>

/* It then dies with the thread that forked it. False if that could not all be done. */
bool confine(void);
