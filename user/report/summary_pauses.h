/* The summary's tables of pauses. `sum` stands for all the processes of one program. */
#pragma once

#include "report/text_page.h"

/* Each prints nothing if there was no such pause. */
void summary__pause_kinds(struct page *page, const struct process_profile *sum, bool is_gc);
void summary__pause_histogram(struct page *page, const struct process_profile *sum);
void summary__longest_pauses(struct page *page, const struct process_profile *sum, size_t limit);
