/* What is said of a scope, already worded and ranked. A format shows each finding as it comes. */
#pragma once

#include "digest/digest.h"
#include "digest/ranking.h"
#include "digest/sentences.h"

/* The kinds of finding, in the order in which they are told. A new one needs no other table. */
enum topic {
	TOPIC_LEAKS,
	TOPIC_PAUSES,
	TOPIC_OTHER_STOPS,
	TOPIC_LIVE,
	TOPIC_ALLOCATIONS,
	TOPIC_NEW_MEMORY,
	TOPIC_CENSUS,
	TOPIC_PAGES,
	TOPIC_COUNT,
};

#define TABLE_FIGURES 3

struct table_row {
	struct figure figures[TABLE_FIGURES];
	char *name;
};

/* The first rows of a census's table. */
struct census_table {
	const char *headings[TABLE_FIGURES + 1]; /* the last is that of the names */
	VEC(struct table_row) rows;
	size_t others;		    /* how many rows are left out */
	struct figure others_bytes; /* or empty */
};

/* "TITLE: AMOUNT, RATE DETAIL", with those that are empty left out, and then the rest. */
struct finding {
	enum topic topic;
	const struct heap_profile *heap; /* that it is about, or NULL */
	struct figure title;
	struct figure amount;
	struct figure rate;
	const char *rate_mark; /* "≈ " or "≥ ", where it is shown without the amount; or NULL */
	char *detail;	       /* or NULL */
	sentences qualifiers;  /* of its figure */
	VEC(struct ranking) rankings;
	struct census_table table;
	sentences remarks;
	bool is_first; /* of its topic: a format's own tables of pauses go with that one */
};

struct findings {
	const struct scope *scope;
	size_t top;    /* how many rows were asked for, or 0 */
	bool is_brief; /* there is less room, so rankings are shorter and fewer */
	VEC(struct finding) list;
};

/* These fill in the list, once the rest is set. */
void findings__of_trace(struct findings *findings);
void findings__of_census(struct findings *findings);
void findings__clear(struct findings *findings);

/* The runtime is named only where there is more than one to tell apart. The caller frees it. */
char *pause_profile__label(const struct pause_profile *kind, const struct profile *profile);
/* Of all its pauses for GC. The caller frees the buckets. */
struct histogram process_profile__gc_lengths(const struct process_profile *process);
/* Whether it was mostly waiting for a CPU. */
bool pause_record__is_starved(const struct pause_record *pause);

/* The rest is for this folder. */

/* After the others of its topic. It moves when the next one is added. */
struct finding *findings__add(struct findings *findings, enum topic topic, const char *title,
			      const struct heap_profile *heap);
/* The last on that topic, or NULL. */
struct finding *findings__last(struct findings *findings, enum topic topic);
/* Adds a ranking of `usual` sites, or half as many in brief, unless a number was asked for. */
void findings__rank(const struct findings *findings, struct finding *finding, enum metric metric,
		    size_t usual);

void findings__add_pauses(struct findings *findings);
void findings__add_live(struct findings *findings);
void findings__add_allocations(struct findings *findings);
void findings__add_verdicts(struct findings *findings);
