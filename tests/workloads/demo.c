/*
 * The quick start's target: an index of made-up documents, which collect_garbage() sweeps at times.
 * Unlike the other workloads it waits for nothing.
 */
#include <stdlib.h>
#include <string.h>

#include "workload.h"

enum {
	DOCUMENTS = 500000,
	WORDS_PER_DOCUMENT = 40,
	DOCUMENTS_PER_COLLECTION = 200,
};

struct term {
	char *word;
	int *documents;
	size_t count;
	struct term *children[2];
};

static void *must(void *block)
{
	if (!block)
		fail("out of memory");
	return block;
}

static NAMED char *read_document(uint64_t *random_state)
{
	size_t length = (size_t)WORDS_PER_DOCUMENT * 4;
	char *text = must(calloc(length + 1, 1));

	for (size_t i = 0; i < length; i++)
		text[i] = (char)(i % 4 == 3 ? ' ' : 'a' + next_random(random_state) % 12);
	return text;
}

static NAMED struct term *new_term(const char *word)
{
	struct term *term = must(calloc(1, sizeof(*term)));

	term->word = must(strdup(word));
	return term;
}

static NAMED struct term *find_term(struct term **link, const char *word)
{
	for (int order; *link && (order = strcmp(word, (*link)->word)) != 0;)
		link = &(*link)->children[order > 0];
	if (!*link)
		*link = new_term(word);
	return *link;
}

static NAMED void add_posting(struct term *term, int document)
{
	term->documents = must(reallocarray(term->documents, term->count + 1, sizeof(int)));
	term->documents[term->count++] = document;
}

static NAMED void index_document(struct term **index, char *text, int document)
{
	for (char *word = strtok(text, " "); word; word = strtok(NULL, " "))
		add_posting(find_term(index, word), document);
}

static void sweep(struct term *term)
{
	if (!term)
		return;
	sweep(term->children[0]);
	sweep(term->children[1]);
	free(term->documents);
	free(term->word);
	free(term);
}

static NAMED void collect_garbage(struct term **index)
{
	sweep(*index);
	*index = NULL;
}

int main(void)
{
	struct term *index = NULL;
	uint64_t random_state = 0;

	for (int document = 1; document <= DOCUMENTS; document++) {
		char *text = read_document(&random_state);

		index_document(&index, text, document);
		free(text);
		if (document % DOCUMENTS_PER_COLLECTION == 0)
			collect_garbage(&index);
	}
	return 0;
}
