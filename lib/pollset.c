#include "lib/pollset.h"

void pollset_free(struct pollset *set)
{
	VEC_FREE(&set->wanted);
	VEC_FREE(&set->ready);
}

void pollset_add(struct pollset *set, int fd, int events)
{
	if (fd >= 0 && events)
		VEC_PUSH(&set->wanted, (struct pollfd){ .fd = fd, .events = (short)events });
}

void pollset_wait(struct pollset *set, int timeout_ms)
{
	set->ready.count = 0;
	if (poll(set->wanted.items, set->wanted.count, timeout_ms) > 0)
		VEC_EACH(entry, &set->wanted) {
			while (set->ready.count <= (size_t)entry->fd)
				VEC_PUSH(&set->ready, 0);
			set->ready.items[entry->fd] |= entry->revents;
		}
	set->wanted.count = 0;
}

bool pollset_readable(const struct pollset *set, int fd)
{
	return fd >= 0 && (size_t)fd < set->ready.count && (set->ready.items[fd] & ~POLLOUT);
}
