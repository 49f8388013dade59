/*
 * mem.h - allocation, scope-bound cleanup and growable arrays.
 *
 * Running out of memory aborts. Every size that a peer can choose is capped before it gets here, and
 * both daemons resume from what they stored, so a restart is the recovery that gets tested.
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ARRAY_SIZE(a) (sizeof(a) / sizeof((a)[0]))
#define UNUSED __attribute__((unused))
#define PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))
#define NONNULL_RESULT __attribute__((returns_nonnull))

/* Calls @fn with the variable's address when it leaves scope. */
#define AUTO(fn) __attribute__((cleanup(fn)))

/* Defines the cleanup function fn##p, which calls @fn on a pointer that is not NULL. */
#define DEFINE_CLEANUP(type, fn)                                                                             \
	static inline UNUSED void fn##p(__typeof__(type) *p)                                                 \
	{                                                                                                    \
		if (*p)                                                                                      \
			fn(*p);                                                                              \
	}

/* Hands a pointer over, leaving NULL behind. */
#define TAKE(p)                                                                                              \
	({                                                                                                   \
		__typeof__(p) taken_ = (p);                                                                  \
		(p) = NULL;                                                                                  \
		taken_;                                                                                      \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;
	*fd = -1;
	return taken;
}

static inline void freep(void *p)
{
	free(*(void **)p);
}

static inline void closep(int *fd)
{
	if (*fd >= 0)
		close(take_fd(fd));
}

DEFINE_CLEANUP(FILE *, fclose)

NONNULL_RESULT void *xcalloc(size_t count, size_t size);
NONNULL_RESULT void *xrealloc(void *p, size_t size);
NONNULL_RESULT void *xmemdup(const void *p, size_t size); /* adds a NUL after the copy */
NONNULL_RESULT char *xstrdup(const char *s);
NONNULL_RESULT char *xasprintf(const char *fmt, ...) PRINTF(1, 2);
NONNULL_RESULT char *xvasprintf(const char *fmt, va_list ap) PRINTF(1, 0);

/* Frees *@slot and stores a copy of @s, which may be NULL. */
void str_replace(char **slot, const char *s);

/* A growable array: zero it to start, VEC_FREE() it to end. Growing moves the items. */
#define VEC(type)                                                                                            \
	struct {                                                                                             \
		__typeof__(type) *items;                                                                     \
		size_t count, room;                                                                          \
	}

/* Eight bytes smaller, for the members of something that there are millions of. */
#define SHORT_VEC(type)                                                                                      \
	struct {                                                                                             \
		__typeof__(type) *items;                                                                     \
		uint32_t count, room;                                                                        \
	}

NONNULL_RESULT void *vec_grow(void *items, size_t count, size_t *room, size_t item_size);

#define VEC_PUSH(v, ...)                                                                                     \
	do {                                                                                                 \
		size_t vec_room = (v)->room;                                                                 \
		(v)->items = vec_grow((v)->items, (v)->count, &vec_room, sizeof(*(v)->items));               \
		(v)->room = vec_room;                                                                        \
		(v)->items[(v)->count] = (__VA_ARGS__);                                                      \
		(v)->count++;                                                                                \
	} while (0)

/* Removes the item that @p points to, keeping the order of the others. */
#define VEC_REMOVE(v, p) memmove((p), (p) + 1, (size_t)((v)->items + --(v)->count - (p)) * sizeof(*(p)))

/* @p points to each item in turn. */
#define VEC_EACH(p, v) for (__auto_type(p) = (v)->items; (p) && (p) < (v)->items + (v)->count; (p)++)

#define VEC_FREE(v)                                                                                          \
	do {                                                                                                 \
		free((v)->items);                                                                            \
		memset((v), 0, sizeof(*(v)));                                                                \
	} while (0)
