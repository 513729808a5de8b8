/* What OCaml's reader needs to know of a process, and what it tells user space. */
#pragma once

#include "gctrace/reading.h"

#define OCAML_YOUNG_PTR 8 /* caml_domain_state, 4.13 to 5.3 */
#define OCAML_MAX_YOUNG_WORDS 257

/* struct caml_heap_state, in runtime/shared_heap.c, 5.0 to 5.3 */
#define OCAML_HEAP_OWNER 1048
#define OCAML_HEAP_POOLED_WORDS 1072
#define OCAML_HEAP_LARGE_WORDS 1096

/* In words from stat_minor_words, in caml_domain_state. The last two are OCaml 4's. */
enum {
	OCAML_STAT_MINOR,
	OCAML_STAT_PROMOTED,
	OCAML_STAT_MAJOR,
	OCAML_STAT_CYCLES = 4,
	OCAML_STAT_HEAP_WORDS,
};

enum ocaml_probe_id {
	OCAML_REFILL = 1, /* operands: words less one, flags, blocks, their encoded lengths */
	OCAML_DIRECT,	  /* operand: words, without the header */
	OCAML_UNMARSHAL_BEGIN,
	OCAML_UNMARSHAL_END, /* operand: its struct caml_intern_state */
	OCAML_MINOR_BEGIN,
	OCAML_MINOR_END,
	OCAML_EXIT,
	OCAML_MAJOR_BEGIN, /* of a slice or a full cycle */
	OCAML_MAJOR_END,
};

/* Of a refill by compiled code, which may allocate several blocks at once. */
struct ocaml_details {
	__u64 block;   /* the one that was picked */
	__u64 lengths; /* where their lengths are, within the frame descriptor */
	/* The return address into that code is one of these: the second with frame pointers. */
	__u64 callers[2];
};

/* Offsets in caml_domain_state, from runtime/caml/domain_state.tbl. 0 if there is no such field. */
struct ocaml_layout {
	__u16 young_start;
	__u16 young_end;
	__u16 young_trigger;
	__u16 current_stack;
	__u16 last_return_address;
	__u16 allocated_words;
	__u16 stats;	     /* stat_minor_words, stat_promoted_words and stat_major_words */
	__u16 shared_heap;   /* then id and unique_id */
	__u16 is_collecting; /* in_minor_collection, or inside_stw_handler */
};

/* In bytes, by the domain's counters. Threads share a domain, but take turns. */
struct ocaml_marks {
	__u64 reported;
	__u64 attributed; /* of the minor heap */
};

/* The reader's own, for the live heap. */
struct ocaml_history {
	__u64 domain; /* the last that was seen */
	__u64 cycles;
	/*
	 * The major heap's byte counter plus 1 as a cycle began, latest first; 0 if it is
	 * unknown.
	 */
	__u64 began_at[2];
};

struct ocaml_state {
	__u64 run;	       /* tells this program run from others; 0 for an unknown version */
	__u64 domain_state;    /* OCaml 4: the address of Caml_state; 5: from the thread pointer */
	__u64 allocated_words; /* OCaml 4: the address of caml_allocated_words; 5: 0 */
	__u64 free_words;      /* OCaml 4: the address of caml_fl_cur_wsz */
	__u64 phase;	       /* OCaml 4: the address of caml_gc_phase */
	__u64 cycles;	       /* OCaml 5: the address of caml_major_cycles_completed */
	__u64 domains;	       /* OCaml 5: the address of stw_domains, or 0 */
	__u64 is_fresh;	       /* the program had not started, so all that it has counted is new */
	__u64 last_read;       /* user space's own: the bytes of all domains */
	struct ocaml_marks at_attach; /* of the first domain; 0 if they could not be read */
	struct ocaml_layout layout;
	struct ocaml_history history;
};
