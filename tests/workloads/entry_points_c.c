/*
 * The C entry points. PREFIX is put before the standard names, and WITH_JEMALLOC, WITH_TCMALLOC or
 * WITH_MIMALLOC adds that allocator's own.
 */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "entry_points.h"

#ifdef WITH_TCMALLOC
#include <gperftools/tcmalloc.h>
#endif
#ifdef WITH_MIMALLOC
#include <mimalloc.h>
#endif

#ifdef PREFIX
#define PASTE(prefix, name) prefix##name
#define EXPAND_AND_PASTE(prefix, name) PASTE(prefix, name)
#define API(name) EXPAND_AND_PASTE(PREFIX, name)
__typeof__(malloc) API(malloc), API(valloc);
__typeof__(calloc) API(calloc), API(memalign), API(aligned_alloc);
__typeof__(realloc) API(realloc);
__typeof__(posix_memalign) API(posix_memalign);
__typeof__(free) API(free);
#else
#define API(name) name
#endif

#ifdef WITH_JEMALLOC
void *API(mallocx)(size_t size, int flags);
void *API(rallocx)(void *block, size_t size, int flags);
#endif

/* Defines via_NAME, which makes `request` for `size` bytes and frees the block. */
#define VIA(name, request)                                                                         \
	static NAMED void via_##name(struct site *site, size_t size)                               \
	{                                                                                          \
		API(free)(counted(site, request, size));                                           \
	}

#define SMALL_BLOCK counted(site, API(malloc)(24), 24)

static void *posix_aligned(size_t size)
{
	void *block;

	return API(posix_memalign)(&block, ALIGNMENT, size) ? NULL : block;
}

VIA(malloc, API(malloc)(size))
VIA(calloc, API(calloc)(size / 8, 8))
VIA(realloc, API(realloc)(SMALL_BLOCK, size))
VIA(realloc_of_null, API(realloc)(NULL, size))
VIA(posix_memalign, posix_aligned(size))
VIA(aligned_alloc, API(aligned_alloc)(ALIGNMENT, size))
VIA(memalign, API(memalign)(ALIGNMENT, size))
/* An alignment that malloc gives anyway: some allocators then hand the call over to it. */
VIA(barely_aligned, API(memalign)(8, size))
VIA(valloc, API(valloc)(size))

#ifndef PREFIX
VIA(reallocarray, reallocarray(SMALL_BLOCK, size / 8, 8))
VIA(reallocarray_of_null, reallocarray(NULL, size / 8, 8))

static NAMED void via_strdup(struct site *site, size_t size)
{
	static const char text[] = "a request that the C library makes for its caller";

	(void)size;
	free(counted(site, strdup(text), sizeof(text)));
}
#endif

#if defined(__GLIBC__) && !defined(WITH_JEMALLOC)
#define HAS_PVALLOC
VIA(pvalloc, pvalloc(size))
#endif

#ifdef WITH_JEMALLOC
VIA(mallocx, API(mallocx)(size, 0))
VIA(rallocx, API(rallocx)(SMALL_BLOCK, size, 0))
#endif

#ifdef WITH_TCMALLOC
VIA(tc_malloc, tc_malloc(size))
VIA(tc_malloc_skip_new_handler, tc_malloc_skip_new_handler(size))
VIA(tc_calloc, tc_calloc(size / 8, 8))
VIA(tc_realloc, tc_realloc(SMALL_BLOCK, size))
VIA(tc_memalign, tc_memalign(ALIGNMENT, size))
#endif

#ifdef WITH_MIMALLOC
VIA(mi_malloc, mi_malloc(size))
VIA(mi_zalloc, mi_zalloc(size))
VIA(mi_calloc, mi_calloc(size / 8, 8))
VIA(mi_mallocn, mi_mallocn(size / 8, 8))
VIA(mi_realloc, mi_realloc(SMALL_BLOCK, size))
VIA(mi_malloc_aligned, mi_malloc_aligned(size, ALIGNMENT))
VIA(mi_zalloc_aligned, mi_zalloc_aligned(size, ALIGNMENT))
VIA(mi_realloc_aligned, mi_realloc_aligned(SMALL_BLOCK, size, ALIGNMENT))
VIA(mi_heap_malloc, mi_heap_malloc(mi_heap_get_default(), size))
#endif

const struct entry_point entry_points[] = {
	ENTRY_POINT(via_malloc),
	ENTRY_POINT(via_calloc),
	ENTRY_POINT(via_realloc),
	ENTRY_POINT(via_realloc_of_null),
	ENTRY_POINT(via_posix_memalign),
	ENTRY_POINT(via_aligned_alloc),
	ENTRY_POINT(via_memalign),
	ENTRY_POINT(via_barely_aligned),
	ENTRY_POINT(via_valloc),
#ifndef PREFIX
	ENTRY_POINT(via_reallocarray),
	ENTRY_POINT(via_reallocarray_of_null),
	ENTRY_POINT(via_strdup),
#endif
#ifdef HAS_PVALLOC
	ENTRY_POINT(via_pvalloc),
#endif
#ifdef WITH_JEMALLOC
	ENTRY_POINT(via_mallocx),
	ENTRY_POINT(via_rallocx),
#endif
#ifdef WITH_TCMALLOC
	ENTRY_POINT(via_tc_malloc),
	ENTRY_POINT(via_tc_malloc_skip_new_handler),
	ENTRY_POINT(via_tc_calloc),
	ENTRY_POINT(via_tc_realloc),
	ENTRY_POINT(via_tc_memalign),
#endif
#ifdef WITH_MIMALLOC
	ENTRY_POINT(via_mi_malloc),
	ENTRY_POINT(via_mi_zalloc),
	ENTRY_POINT(via_mi_calloc),
	ENTRY_POINT(via_mi_mallocn),
	ENTRY_POINT(via_mi_realloc),
	ENTRY_POINT(via_mi_malloc_aligned),
	ENTRY_POINT(via_mi_zalloc_aligned),
	ENTRY_POINT(via_mi_realloc_aligned),
	ENTRY_POINT(via_mi_heap_malloc),
#endif
};
const size_t entry_point_count = COUNT_OF(entry_points);
