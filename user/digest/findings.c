#include "digest/findings.h"

struct finding *findings__add(struct findings *findings, enum topic topic, const char *title,
			      const struct heap_profile *heap)
{
	struct finding *at;

	vec_push(&findings->list, (struct finding){ 0 });
	for (at = vec_last(&findings->list); at > findings->list.items && at[-1].topic > topic;
	     at--)
		*at = at[-1];
	*at = (struct finding){ topic, heap, .title = format_figure("%s", title) };
	at->is_first = at == findings->list.items || at[-1].topic != topic;
	return at;
}

struct finding *findings__last(struct findings *findings, enum topic topic)
{
	for (size_t i = findings->list.count; i--;) {
		if (findings->list.items[i].topic == topic)
			return &findings->list.items[i];
	}
	return NULL;
}

void findings__rank(const struct findings *findings, struct finding *finding, enum metric metric,
		    size_t usual)
{
	size_t limit = findings->top ?: findings->is_brief ? usual / 2 : usual;

	vec_push(&finding->rankings,
		 rank_sites(findings->scope->profile, finding->heap, metric, limit, findings->top));
}

void findings__of_trace(struct findings *findings)
{
	findings__add_pauses(findings);
	findings__add_live(findings);
	findings__add_allocations(findings);
	findings__add_verdicts(findings);
}

void findings__clear(struct findings *findings)
{
	vec_for_each(finding, &findings->list) {
		free(finding->detail);
		sentences__clear(&finding->qualifiers);
		vec_for_each(ranking, &finding->rankings)
			ranking__clear(ranking);
		vec_free(&finding->rankings);
		vec_for_each(row, &finding->table.rows)
			free(row->name);
		vec_free(&finding->table.rows);
		sentences__clear(&finding->remarks);
	}
	vec_free(&findings->list);
}
