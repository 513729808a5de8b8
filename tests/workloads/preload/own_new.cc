// A plugin whose blocks only its own operator delete can free, and which shares them with
// libstdc++.
#include <cstdlib>
#include <string>

constexpr size_t header = 64;
static int made;

void *operator new(size_t size)
{
	auto *start = static_cast<char *>(std::malloc(size + header));

	made++;
	return start + header;
}

void operator delete(void *block) noexcept
{
	if (block)
		std::free(static_cast<char *>(block) - header);
}

void operator delete(void *block, size_t /*size*/) noexcept
{
	operator delete(block);
}

extern "C" int count_own_blocks()
{
	std::string text;

	while (text.size() < 1000)
		text += "more";
	return made;
}
