/* The symbolizer's queues and threads. A made-up language names each sample, or holds it up. */
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

#include "stack/symbolizer.h"
#include "unit.h"

/* What a sample's `probe_id` tells the language to do. Its `size` is its number. */
enum {
	BE_NAMED,
	STALL,
};

static struct {
	sem_t has_stalled;
	sem_t may_go_on;
	int open_languages;
	struct symbolizer *symbolizer;
	struct profile *profile;
	struct address_space space;
	/* Two users: nobody knows whose a process was once it is gone. */
	struct process own;
	struct process gone;
} bench;

static _Thread_local unsigned int named_by_thread;

static void *open_language(const struct language_target *target)
{
	__atomic_fetch_add(&bench.open_languages, 1, __ATOMIC_RELAXED);
	return xmemdup(target, sizeof(*target), sizeof(*target));
}

static void close_language(void *context)
{
	free(context);
	__atomic_fetch_sub(&bench.open_languages, 1, __ATOMIC_RELEASE);
}

/* The root is the sample's number, and the leaf is how many its thread has named before. */
static bool walk(void *context, const struct snapshot *snapshot, struct stack_builder *builder)
{
	const struct language_target *target = context;
	const struct mapping *mapping = address_space__find(target->space, 1, snapshot->time_ns);
	char name[64];

	if (snapshot->probe_id == STALL) {
		sem_post(&bench.has_stalled);
		sem_wait(&bench.may_go_on);
	}
	snprintf(name, sizeof(name), "%u", named_by_thread++);
	stack_builder__add(builder, &(struct named_frame){ .name = name });
	snprintf(name, sizeof(name), "%llu", (unsigned long long)snapshot->block_size);
	/* The line is where the code that its process has generated ends. */
	stack_builder__add(
		builder,
		&(struct named_frame){ name, "code", mapping ? (uint32_t)mapping->end : 0, false });
	return true;
}

static int set_up(void **state __attribute__((unused)))
{
	struct error error;

	bench.symbolizer = symbolizer__new(&error);
	bench.profile = profile__new();
	bench.gone = (struct process){ .pidfd = -1, .root_fd = -1 };
	return process__open(&bench.own, getpid());
}

static int tear_down(void **state __attribute__((unused)))
{
	symbolizer__free(bench.symbolizer);
	while (__atomic_load_n(&bench.open_languages, __ATOMIC_ACQUIRE))
		sched_yield();
	profile__free(bench.profile);
	address_space__clear(&bench.space);
	process__close(&bench.own);
	return 0;
}

static struct stack_queue *queue_of(const struct process *process)
{
	return stack_queue__new(bench.symbolizer, process, &bench.space, 0);
}

static bool add_sample(struct stack_queue *queue, uint64_t number, uint32_t action)
{
	static const struct language language = { .open = open_language,
						  .close = close_language,
						  .walk = walk };
	static struct {
		struct sample_event head;
		char pages[MAX_SNAPSHOT_PAGES][SNAPSHOT_PAGE];
	} sample;

	sample.head = (struct sample_event){ .header.type = EVENT_ALLOC_SAMPLE,
					     .size = number,
					     .probe_id = action,
					     .stacks[0].pages = number % 3 ? 2 : 20 };
	return stack_queue__add_sample(queue, &sample.head,
				       &(struct sample_origin){ .language = &language });
}

static bool add_free(struct stack_queue *queue, uint64_t number)
{
	struct block_event event = { .header.type = EVENT_FREE, .address = number };

	return stack_queue__add_event(queue, &event.header, sizeof(event));
}

/* As the control loop does. */
static void step(void)
{
	symbolizer__flush(bench.symbolizer);
	poll(&(struct pollfd){ .fd = symbolizer__fd(bench.symbolizer), .events = POLLIN }, 1, 10);
	symbolizer__acknowledge(bench.symbolizer, bench.profile);
}

static void stall(struct stack_queue *queue)
{
	assert_true(add_sample(queue, 0, STALL));
	while (sem_trywait(&bench.has_stalled))
		step();
}

struct taken {
	uint64_t number;
	uint64_t named_before;
	uint32_t code_end;
	bool is_lost;
};

static struct taken take(struct stack_queue *queue)
{
	const struct queued_event *event;
	struct taken taken;

	while (!(event = stack_queue__peek(queue)))
		step();
	taken = (struct taken){ .is_lost = event->is_lost };
	taken.number = event->header->type == EVENT_FREE
			       ? ((const struct block_event *)event->header)->address
			       : ((const struct sample_event *)event->header)->size;
	assert_int_equal(!event->stack, event->is_lost || event->header->type == EVENT_FREE);
	if (event->stack) {
		const struct profile *profile = bench.profile;
		uint32_t stack = named_stack__add(event->stack, bench.profile);
		const struct frame *root =
			profile__leaf(profile, profile__stack_at(profile, stack)->parent);

		assert_int_equal(atoi(profile__text(profile, root->name)), taken.number);
		taken.named_before =
			atoi(profile__text(profile, profile__leaf(profile, stack)->name));
		taken.code_end = root->line;
	}
	stack_queue__pop(queue);
	return taken;
}

TEST(events_come_back_in_order_whatever_becomes_of_the_profile)
{
	struct stack_queue *queues[] = { queue_of(&bench.own), queue_of(&bench.own),
					 queue_of(&bench.gone) };
	uint64_t added[3] = { 0 }, taken[3] = { 0 }, seed = 1;

	for (int round = 0; round < 5000; round++) {
		uint64_t i = random_below(&seed, 3), choice = random_below(&seed, 100);

		if (choice < 30) {
			/* It refuses them while a thread is held up on one that was given up. */
			added[i] += add_sample(queues[i], added[i] % 50, BE_NAMED);
		} else if (choice < 50) {
			assert_true(add_free(queues[i], added[i]++ % 50));
		} else if (choice < 55) {
			symbolizer__flush(bench.symbolizer);
		} else if (choice == 55) {
			stack_queue__give_up(queues[i]);
		} else if (choice == 56) {
			profile__free(bench.profile);
			bench.profile = profile__new();
		} else if (taken[i] < added[i]) {
			assert_int_equal(take(queues[i]).number, taken[i]++ % 50);
		}
	}
	for (int i = 0; i < 3; i++) {
		while (taken[i] < added[i])
			assert_int_equal(take(queues[i]).number, taken[i]++ % 50);
		assert_int_equal(stack_queue__oldest_ns(queues[i]), UINT64_MAX);
		stack_queue__free(queues[i]);
	}
	assert_true(symbolizer__cpu_ns(bench.symbolizer) > 0);
}

TEST(a_sample_is_named_by_the_address_space_that_it_came_with)
{
	struct stack_queue *queue = queue_of(&bench.own);

	stall(queue);
	for (uint64_t end = 10; end < 20; end++) {
		address_space__add(&bench.space, &(struct mapping){ .start = 1, .end = end });
		add_sample(queue, end, BE_NAMED);
	}
	sem_post(&bench.may_go_on);
	assert_int_equal(take(queue).code_end, 0);
	for (uint64_t end = 10; end < 20; end++)
		assert_int_equal(take(queue).code_end, end);
	stack_queue__free(queue);
}

TEST(a_flood_of_one_user_does_not_go_before_another)
{
	struct stack_queue *flooders[20], *other = queue_of(&bench.gone);

	for (size_t i = 0; i < ARRAY_SIZE(flooders); i++)
		flooders[i] = queue_of(&bench.own);
	/* So that nothing is named until all are there. */
	stall(flooders[0]);
	for (size_t i = 0; i < 20 * ARRAY_SIZE(flooders); i++)
		add_sample(flooders[i % ARRAY_SIZE(flooders)], i, BE_NAMED);
	add_sample(other, 0, BE_NAMED);
	sem_post(&bench.may_go_on);
	assert_in_range(take(other).named_before, 0, 1);
	for (size_t i = 0; i < ARRAY_SIZE(flooders); i++)
		stack_queue__free(flooders[i]);
	stack_queue__free(other);
}

TEST(stalls_hold_up_no_other_process_and_take_few_threads)
{
	struct stack_queue *first = queue_of(&bench.own), *second = queue_of(&bench.own);
	struct stack_queue *third = queue_of(&bench.own), *other = queue_of(&bench.gone);

	stall(first);
	add_sample(second, 1, BE_NAMED);
	assert_int_equal(take(second).number, 1);
	stall(second);
	add_sample(third, 2, BE_NAMED);
	add_sample(other, 3, BE_NAMED);
	assert_int_equal(take(other).number, 3);
	assert_null(stack_queue__peek(third));
	sem_post(&bench.may_go_on);
	sem_post(&bench.may_go_on);
	assert_false(take(first).is_lost || take(second).is_lost || take(third).is_lost);
	stack_queue__free(first);
	stack_queue__free(second);
	stack_queue__free(third);
	stack_queue__free(other);
}

TEST(a_queue_that_fills_up_backs_off_and_leaves_room_for_frees_and_for_others)
{
	struct stack_queue *full = queue_of(&bench.own), *sibling = queue_of(&bench.own);
	struct stack_queue *other = queue_of(&bench.gone);
	uint64_t count = 0;

	stall(full);
	assert_int_equal(stack_queue__backoff(full), 1);
	while (add_sample(full, 3, BE_NAMED))
		count++;
	assert_in_range(count * 20 * SNAPSHOT_PAGE, SYMBOLIZER_MEMORY / 4, SYMBOLIZER_MEMORY / 2);
	assert_true(stack_queue__backoff(full) > 1000);
	for (int i = 0; i < 10000; i++)
		assert_true(add_free(full, 7));
	assert_true(add_sample(sibling, 3, BE_NAMED) && add_sample(other, 3, BE_NAMED));
	assert_int_equal(stack_queue__backoff(other), 1);
	assert_false(take(sibling).is_lost || take(other).is_lost);

	stack_queue__give_up(full);
	for (uint64_t i = 0; i <= count; i++)
		assert_true(take(full).is_lost);
	for (int i = 0; i < 10000; i++)
		assert_int_equal(take(full).number, 7);
	assert_int_equal(stack_queue__backoff(full), 1);
	/* Nothing waits behind the sample that it is still stuck on. */
	assert_false(add_sample(full, 1, BE_NAMED));
	sem_post(&bench.may_go_on);
	while (!add_sample(full, 1, BE_NAMED))
		step();
	assert_false(take(full).is_lost);
	stack_queue__free(full);
	stack_queue__free(sibling);
	stack_queue__free(other);
}

TEST(a_thread_that_is_stuck_is_left_behind_and_cleans_up)
{
	struct stack_queue *queue = queue_of(&bench.own);

	stall(queue);
	stack_queue__free(queue);
	symbolizer__free(bench.symbolizer);
	bench.symbolizer = NULL;
	assert_int_equal(bench.open_languages, 1);
	sem_post(&bench.may_go_on);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(events_come_back_in_order_whatever_becomes_of_the_profile),
		CASE(a_sample_is_named_by_the_address_space_that_it_came_with),
		CASE(a_flood_of_one_user_does_not_go_before_another),
		CASE(stalls_hold_up_no_other_process_and_take_few_threads),
		CASE(a_queue_that_fills_up_backs_off_and_leaves_room_for_frees_and_for_others),
		CASE(a_thread_that_is_stuck_is_left_behind_and_cleans_up),
	};

	sem_init(&bench.has_stalled, 0, 0);
	sem_init(&bench.may_go_on, 0, 0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
