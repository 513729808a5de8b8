#include "agent/attic.h"

#include "util/text.h"

static uint64_t mix_text(const struct profile *profile, uint64_t so_far, uint32_t string)
{
	return hash_u64(so_far ^ text_checksum(0, profile__text(profile, string)));
}

static uint64_t fingerprint_frame(const struct profile *profile, const struct frame *frame)
{
	const struct module *module = profile__module_at(profile, frame->module);
	uint64_t sum = hash_u64(frame->address) + frame->line;

	sum = mix_text(profile, mix_text(profile, sum, frame->name), frame->file);
	return mix_text(profile, mix_text(profile, sum, module->path), module->build_id);
}

uint64_t *fingerprint_stacks(const struct profile *profile)
{
	uint64_t *frames = xcalloc(profile->frames.count, sizeof(*frames));
	uint64_t *stacks = xcalloc(profile->stacks.count, sizeof(*stacks));

	for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
		const struct stack_node *node = profile__stack_at(profile, stack);

		if (!frames[node->frame])
			frames[node->frame] =
				fingerprint_frame(profile, profile__leaf(profile, stack));
		stacks[stack] = hash_u64(stacks[node->parent] + frames[node->frame]);
	}
	free(frames);
	return stacks;
}

void attic__store(struct attic *attic, uint64_t fingerprint, struct weight weight)
{
	struct hashmap_entry *place = hashmap__insert(&attic->places, fingerprint);

	if (place->value) {
		attic->weights.items[place->value - 1].amount += weight.amount;
		attic->weights.items[place->value - 1].objects += weight.objects;
	} else {
		vec_push(&attic->weights, weight);
		place->value = attic->weights.count;
	}
}

const struct weight *attic__find(const struct attic *attic, uint64_t fingerprint)
{
	const struct hashmap_entry *place = hashmap__find(&attic->places, fingerprint);

	return place ? &attic->weights.items[place->value - 1] : NULL;
}

void attic__clear(struct attic *attic)
{
	hashmap__clear(&attic->places);
	vec_free(&attic->weights);
}
