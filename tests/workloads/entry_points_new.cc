/* Every form of operator new. */
#include <new>

#include "entry_points.h"

namespace forms
{

constexpr std::align_val_t aligned{ ALIGNMENT };

#define VIA(name, brackets, ...)                                                                   \
	static NAMED void name(site *site, size_t size)                                            \
	{                                                                                          \
		void *block = operator new brackets(size, ##__VA_ARGS__);                          \
		operator delete brackets(counted(site, block, size), ##__VA_ARGS__);               \
	}

VIA(via_new, )
VIA(via_new_nothrow, , std::nothrow)
VIA(via_new_aligned, , aligned)
VIA(via_new_aligned_nothrow, , aligned, std::nothrow)
VIA(via_new_array, [])
VIA(via_new_array_nothrow, [], std::nothrow)
VIA(via_new_array_aligned, [], aligned)
VIA(via_new_array_aligned_nothrow, [], aligned, std::nothrow)

} // namespace forms

const entry_point entry_points[] = {
	ENTRY_POINT(forms::via_new),
	ENTRY_POINT(forms::via_new_nothrow),
	ENTRY_POINT(forms::via_new_aligned),
	ENTRY_POINT(forms::via_new_aligned_nothrow),
	ENTRY_POINT(forms::via_new_array),
	ENTRY_POINT(forms::via_new_array_nothrow),
	ENTRY_POINT(forms::via_new_array_aligned),
	ENTRY_POINT(forms::via_new_array_aligned_nothrow),
};
const size_t entry_point_count = COUNT_OF(entry_points);
