/* Catches exceptions that pass through operator new, which a return probe there would break. */
#include <new>

#include "workload.h"

int main()
{
	volatile size_t absurd = SIZE_MAX / 2;
	int caught = 0;

	wait_for_go();
	for (int i = 0; i < 10; i++) {
		try {
			operator delete(operator new(absurd));
		} catch (const std::bad_alloc &) {
			caught++;
		}
	}
	print("{\"caught\": %d}\n", caught);
	return 0;
}
