/*
 * Loads each runtime's reader when it is first asked for. The verifier takes tens of milliseconds
 * for one, so a thread does that. bpf/handler.h tells how a hit finds its reader.
 */
#pragma once

#include <stdbool.h>

#include "gctrace/reading.h"
#include "kernel/links.h"

struct bpf_map;
struct bpf_object;
struct readers;

/* The attached programs. Each needs a handler of its own type for every reader. */
enum dispatcher {
	DISPATCH_MULTI = LINK_MULTI,
	DISPATCH_PERF = LINK_PERF,
	DISPATCH_FAULTS,
	DISPATCHER_COUNT,
};

/* The readers share the maps of `common`, which must outlive them. NULL sets errno. */
struct readers *readers__new(const struct bpf_object *common);
void readers__free(struct readers *readers);
/* Before `object` is loaded: it gets those of its maps that exist already. */
int readers__share_maps(const struct readers *readers, struct bpf_object *object);

/* Where that program looks its handlers up. */
void readers__set_table(struct readers *readers, enum dispatcher dispatcher,
			const struct bpf_map *table);
/* From now on, a reader counts as loaded only once it has a handler for that program. */
void readers__require(struct readers *readers, enum dispatcher dispatcher);

/* Its number for channel->reader, -EINPROGRESS while it is being loaded, or why that failed. */
int readers__request(struct readers *readers, const struct reader_image *image);
/* The same, but it waits. The first that is asked for gets 0, and so serves every new channel. */
int readers__load(struct readers *readers, const struct reader_image *image);
/* Whether it has a handler for a program that is not required. If not, it is going to get one. */
bool readers__can_serve(struct readers *readers, unsigned int number, enum dispatcher dispatcher);

/* Readable when readers__advance() has work to do. Only that changes what a request returns. */
int readers__fd(const struct readers *readers);
void readers__advance(struct readers *readers);
/* Until all that were asked for are loaded, or have failed. */
void readers__await(struct readers *readers);
