/* What a census could not read, name or tell apart. */
#include "digest/caveats.h"
#include "digest/diff/comparison.h"
#include "profile/censuses.h"

#define CAVEATS_MAX 12
#define NOTABLE_GAP 0.05

static void add_unreadable(const struct census_totals *totals, sentences *caveats)
{
	uint64_t parts = census_or_zero(totals->unreadable_parts);
	uint64_t bytes = census_or_zero(totals->unreadable_bytes);

	if (!parts && !bytes)
		return;
	sentences__warn(
		caveats, "%s part%s of the heap%s%s could not be read: the figures are too low.",
		parts ? format_count(parts).text : "Some", parts == 1 ? "" : "s",
		bytes ? " with at least " : "", bytes ? format_size((double)bytes).text : "");
}

static void add_unseen(const struct profile *profile, const struct census *census,
		       sentences *caveats)
{
	double unseen = census->runtime_bytes - (double)census->totals.bytes;

	if (unseen > census->runtime_bytes * NOTABLE_GAP)
		sentences__warn(caveats, "The runtime itself counts %s, so %s is left out%s%s.",
				format_size(census->runtime_bytes).text, format_size(unseen).text,
				census->uncounted ? ": " : "",
				profile__text(profile, census->uncounted));
}

static void add_dead(const struct profile *profile, const struct census *census, sentences *caveats)
{
	double all = (double)census->totals.bytes, dead = 0;

	vec_for_each(type, &census->types) {
		if (!strcmp(profile__text(profile, type->kind), CENSUS_DEAD_KIND))
			dead += (double)type->bytes;
	}
	if (dead > all * NOTABLE_GAP)
		sentences__warn(
			caveats,
			"Only %s is reachable. The runtime also counts as live %s that is dead, but that live objects keep from being freed.",
			format_size(MAX(all - dead, 0)).text, format_size(dead).text);
}

void caveats__census(const struct profile *profile, const struct census *census, sentences *caveats)
{
	uint64_t unlisted = census->totals.bytes;

	if (census->includes_garbage)
		sentences__warn(
			caveats,
			"Garbage is included: this census did not wait for a collection, so dead objects count too, and the room that they waste is not counted as fragmentation.");
	add_unreadable(&census->totals, caveats);
	add_unseen(profile, census, caveats);
	add_dead(profile, census, caveats);
	vec_for_each(type, &census->types) {
		const char *name = profile__text(profile, type->name);
		bool is_unnamed = !strcmp(name, CENSUS_UNNAMED_TYPE);

		unlisted -= MIN(unlisted, type->bytes);
		if (is_unnamed || !strcmp(name, CENSUS_OVERFLOW_TYPE))
			sentences__warn(caveats, "Under %s are %s in %s, %s.", name,
					format_size((double)type->bytes).text,
					format_plural(type->objects, "object").text,
					is_unnamed ? "whose types could not be named"
						   : "whose types did not fit in the table");
	}
	if (unlisted)
		sentences__warn(caveats, "The recording lists no type for %s.",
				format_size((double)unlisted).text);
}

/* Empty where there is only one. */
static struct figure which_census(const struct profile *profile,
				  const struct comparison *comparison, size_t place)
{
	const struct process_profile *process = profile->processes.items[place];

	if (comparison)
		return format_figure(comparison__side(comparison, place) == OLD ? "old: "
										: "new: ");
	return profile->processes.count > 1 ? format_figure("pid %d: ", process->pid)
					    : (struct figure){ "" };
}

void caveats__censuses(const struct profile *profile, const struct comparison *comparison,
		       sentences *caveats)
{
	size_t count = 0;

	for (size_t i = 0; i < profile->processes.count; i++) {
		const struct census *census =
			process_profile__current_census(profile->processes.items[i]);
		sentences own = { 0 };

		if (census)
			caveats__census(profile, census, &own);
		vec_for_each(caveat, &own) {
			if (count++ < CAVEATS_MAX)
				sentences__warn(caveats, "%s%s",
						which_census(profile, comparison, i).text,
						caveat->text);
		}
		sentences__clear(&own);
	}
	if (count > CAVEATS_MAX)
		sentences__warn(caveats, "And %s more such warnings, which the HTML report shows.",
				format_count(count - CAVEATS_MAX).text);
}
