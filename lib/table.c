/* Open addressing: an item is in the first free slot from its hash on. */
#include "lib/table.h"

#include <sys/auxv.h>

#define FIRST_ROOM 64
#define GOLDEN 0x9e3779b97f4a7c15

static uint64_t secret;

/* The kernel leaves random bytes with every process, so this needs no system call. */
static __attribute__((constructor)) void draw_secret(void)
{
	const void *bytes = (const void *)getauxval(AT_RANDOM); /* NOLINT(performance-no-int-to-ptr) */
	if (bytes)
		memcpy(&secret, bytes, sizeof(secret));
}

static uint64_t mix(uint64_t state, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(state ^ word) * GOLDEN;
	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint32_t table_hash(const char *text, uint64_t more)
{
	size_t len = strlen(text);
	uint64_t state = mix(secret, more), word;
	for (; len >= sizeof(word); len -= sizeof(word), text += sizeof(word)) {
		memcpy(&word, text, sizeof(word));
		state = mix(state, word);
	}
	for (word = 0; len; len--)
		word = word << 8 | (unsigned char)*text++;
	return mix(state, word);
}

void table_free(struct table *table)
{
	free(table->items);
	free(table->hashes);
	*table = (struct table){ 0 };
}

static size_t wrap(const struct table *table, size_t slot)
{
	return slot & (table->room - 1);
}

void *table_find(const struct table *table, uint32_t hash, table_match *matches, const void *key)
{
	for (size_t i = wrap(table, hash); table->count && table->items[i]; i = wrap(table, i + 1))
		if (table->hashes[i] == hash && matches(table->items[i], key))
			return table->items[i];
	return NULL;
}

static void place(struct table *table, uint32_t hash, void *item)
{
	size_t i = wrap(table, hash);
	while (table->items[i])
		i = wrap(table, i + 1);
	table->items[i] = item;
	table->hashes[i] = hash;
	table->count++;
}

void table_add(struct table *table, uint32_t hash, void *item)
{
	if (table->count >= table->room / 4 * 3) {
		AUTO(table_free) struct table old = *table;
		size_t room = old.room ? 2 * old.room : FIRST_ROOM;
		*table = (struct table){ xcalloc(room, sizeof(void *)), xcalloc(room, sizeof(uint32_t)), 0,
					 room };
		for (size_t i = 0; i < old.room; i++)
			if (old.items[i])
				place(table, old.hashes[i], old.items[i]);
	}
	place(table, hash, item);
}

void table_remove(struct table *table, uint32_t hash, const void *item)
{
	if (!table->count)
		return;
	size_t gap = wrap(table, hash);
	for (; table->items[gap] != item; gap = wrap(table, gap + 1))
		if (!table->items[gap])
			return;
	/* A later item moves into the gap if a search for it would stop there. */
	for (size_t i = wrap(table, gap + 1); table->items[i]; i = wrap(table, i + 1))
		if (wrap(table, i - table->hashes[i]) >= wrap(table, i - gap)) {
			table->items[gap] = table->items[i];
			table->hashes[gap] = table->hashes[i];
			gap = i;
		}
	table->items[gap] = NULL;
	table->count--;
}
