#include "lib/channels.h"

#include <arpa/inet.h>
#include <errno.h>
#include <sys/param.h>

#define WINDOW_BYTES ((size_t)512 << 10)

static void channel_free(struct channel *channel)
{
	closep(&channel->fd);
	buf_free(&channel->out);
}

void channels_free(channel_list *channels)
{
	VEC_EACH(channel, channels)
		channel_free(channel);
	VEC_FREE(channels);
}

void channels_add(channel_list *channels, uint32_t id, int fd, struct span first)
{
	struct channel channel = { .id = id, .fd = fd, .own = first.len };
	buf_add(&channel.out, first.data, first.len);
	VEC_PUSH(channels, channel);
}

void channels_take(channel_list *channels, const struct record *record)
{
	VEC_EACH(channel, channels) {
		if (channel->id != record->number)
			continue;
		if (record->type == RECORD_CHANNEL_DATA) {
			buf_add(&channel->out, record->data.data, record->data.len);
			channel->closing |= !record->data.len;
		} else if (record->data.len == sizeof(uint32_t)) {
			channel->unconfirmed -= MIN(channel->unconfirmed, get_u32(record->data.data));
		}
	}
}

static bool may_read(const struct channel *channel)
{
	return !channel->closing && channel->unconfirmed < WINDOW_BYTES;
}

void channels_want(const channel_list *channels, struct pollset *set)
{
	VEC_EACH(channel, channels)
		pollset_add(set, channel->fd,
			    (may_read(channel) ? POLLIN : 0) |
				    (channel->out.len || channel->closing ? POLLOUT : 0));
}

/* What a socket will no longer take is dropped, since its last words may still be waiting to be read. */
static void pass_on(struct channel *channel, struct stream *stream)
{
	ssize_t n = send(channel->fd, channel->out.data, channel->out.len, MSG_DONTWAIT | MSG_NOSIGNAL);
	size_t done = n >= 0 ? (size_t)n : errno == EAGAIN ? 0 : channel->out.len;
	size_t own = MIN(done, channel->own);
	buf_consume(&channel->out, done);
	channel->own -= own;
	uint32_t room = htonl(done - own);
	if (room)
		stream_put(stream, RECORD_CHANNEL_ROOM, channel->id,
			   (struct span){ (char *)&room, sizeof(room) });
}

/* False once the socket has ended. */
static bool pick_up(struct channel *channel, struct stream *stream)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = recv(channel->fd, chunk, sizeof(chunk), MSG_DONTWAIT);
	if (n < 0 && errno == EAGAIN)
		return true;
	channel->unconfirmed += MAX(n, 0);
	stream_put(stream, RECORD_CHANNEL_DATA, channel->id, (struct span){ chunk, MAX(n, 0) });
	return n > 0;
}

void channels_serve(channel_list *channels, const struct pollset *set, struct stream *stream)
{
	for (size_t i = channels->count; i-- > 0;) {
		struct channel *channel = &channels->items[i];
		if (channel->out.len)
			pass_on(channel, stream);
		bool ended =
			may_read(channel) && pollset_readable(set, channel->fd) && !pick_up(channel, stream);
		if (ended || (channel->closing && !channel->out.len)) {
			channel_free(channel);
			VEC_REMOVE(channels, channel);
		}
	}
}
