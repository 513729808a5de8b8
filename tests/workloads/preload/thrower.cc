/* Throws through and out of operator new. As a library, it brings C++ into a C program. */
#include <cstdlib>
#include <map>
#include <new>
#include <stdexcept>
#include <string>

#include "../workload.h"

static long own_blocks, own_calls;
static int handled;

#ifdef REPLACES
/* Only the basic forms, with blocks that free() would choke on. The others must lead here. */
constexpr size_t HEADER = 16;

NAMED void *operator new(size_t size)
{
	char *block = static_cast<char *>(malloc(size + HEADER));

	if (!block)
		throw std::bad_alloc();
	own_blocks++;
	own_calls++;
	return block + HEADER;
}

#pragma GCC diagnostic ignored "-Wsized-deallocation"
NAMED void operator delete(void *block) noexcept
{
	own_blocks--;
	free(static_cast<char *>(block) - HEADER);
}
#endif

static void give_up()
{
	handled++;
	std::set_new_handler(nullptr);
}

static size_t throw_and_catch()
{
	std::map<int, std::string> messages;
	size_t length = 0;

	for (int i = 0; i < 300; i++) {
		try {
			delete[] new int[i];
			throw std::runtime_error(std::string(i, 'x'));
		} catch (const std::exception &error) {
			length += (messages[i] = error.what()).size();
		}
	}
	return length;
}

static int ask_for_too_much()
{
	volatile size_t absurd = SIZE_MAX / 4;
	int refused = 0;

	std::set_new_handler(give_up);
	try {
		operator delete(operator new(absurd));
	} catch (const std::bad_alloc &) {
		refused++;
	}
	try {
		operator delete[](operator new[](absurd, std::align_val_t(256)),
				  std::align_val_t(256));
	} catch (const std::bad_alloc &) {
		refused++;
	}
	return refused + !operator new(absurd, std::nothrow); /* NOLINT: no block to leak */
}

extern "C" __attribute__((weak)) int mi_version();

extern "C" int run()
{
	size_t length = throw_and_catch();
	/* mimalloc, built as C, aborts where it should throw. */
	int refused = mi_version ? 0 : ask_for_too_much();

	print("%zu, %d refused, %d handled, %ld of %ld own blocks left\n", length, refused, handled,
	      own_blocks, own_calls);
	return 0;
}

int main()
{
	return run();
}
