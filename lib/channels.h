/*
 * channels.h - other programs' connections, carried both ways within a stream.
 *
 * A side stops reading a socket while the other has much of its data still to pass on, so a slow channel
 * holds up neither the others nor the tasks' output. RECORD_CHANNEL_DATA without data closes a channel, and
 * RECORD_CHANNEL_ROOM has the 32-bit count of the bytes that were passed on.
 */
#pragma once

#include "lib/pollset.h"
#include "lib/stream.h"

struct channel {
	uint32_t id;
	int fd;
	struct buf out;
	size_t own;         /* bytes at the front of @out that did not come from the other side */
	size_t unconfirmed; /* bytes that the other side has not yet passed on */
	bool closing;
};

/* Zero it to start. */
typedef VEC(struct channel) channel_list;

void channels_free(channel_list *channels);

/* Takes over the socket @fd, and writes @first to it before anything else. */
void channels_add(channel_list *channels, uint32_t id, int fd, struct span first);

/* For RECORD_CHANNEL_DATA and RECORD_CHANNEL_ROOM. */
void channels_take(channel_list *channels, const struct record *record);

void channels_want(const channel_list *channels, struct pollset *set);
void channels_serve(channel_list *channels, const struct pollset *set, struct stream *stream);
