#include "foreign.h"

#include <stdlib.h>

void calledBack(void);

void *volatile last_block;

void call_back(void)
{
	last_block = malloc(1000);
	free(last_block);
	calledBack();
}
