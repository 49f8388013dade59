/* table.h - a set of pointers, found by a hash. Twelve bytes a slot, for sets with millions of members. */
#pragma once

#include "lib/mem.h"

/* Zero it to start. It does not own its items. */
struct table {
	void **items;
	uint32_t *hashes;
	size_t count, room;
};

void table_free(struct table *table); /* leaves it empty and usable */

/* It differs from one process to the next, so that nobody can choose keys that collide. */
uint32_t table_hash(const char *text, uint64_t more);

typedef bool table_match(const void *item, const void *key);
void *table_find(const struct table *table, uint32_t hash, table_match *matches, const void *key);
void table_add(struct table *table, uint32_t hash, void *item);
/* Does nothing unless @item was added under @hash. */
void table_remove(struct table *table, uint32_t hash, const void *item);
