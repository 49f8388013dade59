#include "lib/stream.h"

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <sodium.h>
#include <sys/socket.h>

#define STREAM_VERSION 2
#define RECORD_HEAD_BYTES 5
#define BOX_MIN (crypto_secretbox_MACBYTES + RECORD_HEAD_BYTES)

void stream_open(struct stream *stream, enum stream_side side, const unsigned char key[STREAM_KEY_BYTES])
{
	if (sodium_init() < 0)
		abort();
	*stream = (struct stream){ .side = side };
	memcpy(stream->key, key, STREAM_KEY_BYTES);
	randombytes_buf(stream->greetings[side], sizeof(stream->greetings[side]));
	stream->greetings[side][0] = STREAM_VERSION;
	buf_add(&stream->out, stream->greetings[side], sizeof(stream->greetings[side]));
}

void stream_free(struct stream *stream)
{
	buf_free(&stream->in);
	buf_free(&stream->out);
	buf_free(&stream->plain);
	buf_free(&stream->pieces);
}

struct nonce {
	unsigned char bytes[crypto_secretbox_NONCEBYTES];
};

static struct nonce next_nonce(uint64_t *counter)
{
	struct nonce nonce = { { 0 } };
	uint64_t value = htobe64(*counter);
	++*counter;
	memcpy(nonce.bytes, &value, sizeof(value));
	return nonce;
}

static void put_box(struct stream *stream, enum record_type type, uint32_t number, struct span data)
{
	AUTO(buf_free) struct buf plain = { 0 };
	buf_add(&plain, &(char){ type }, 1);
	buf_add_u32(&plain, number);
	buf_add(&plain, data.data, data.len);
	buf_add_u32(&stream->out, BOX_MIN + data.len);
	struct nonce nonce = next_nonce(&stream->sent);
	crypto_secretbox_easy((unsigned char *)buf_extend(&stream->out, BOX_MIN + data.len),
			      (unsigned char *)plain.data, plain.len, nonce.bytes,
			      stream->keys[stream->side]);
}

void stream_put(struct stream *stream, enum record_type type, uint32_t number, struct span data)
{
	assert(stream->keyed);
	for (; data.len > STREAM_DATA_MAX; data.data += STREAM_DATA_MAX, data.len -= STREAM_DATA_MAX)
		put_box(stream, RECORD_PIECE, 0, (struct span){ data.data, STREAM_DATA_MAX });
	put_box(stream, type, number, data);
}

static void derive_keys(struct stream *stream)
{
	unsigned char both[2 * STREAM_KEY_BYTES];
	memcpy(stream->greetings[!stream->side], stream->in.data, sizeof(stream->greetings[0]));
	buf_consume(&stream->in, sizeof(stream->greetings[0]));
	crypto_generichash(both, sizeof(both), (unsigned char *)stream->greetings, sizeof(stream->greetings),
			   stream->key, sizeof(stream->key));
	memcpy(stream->keys, both, sizeof(both));
	stream->keyed = true;
}

static int get_box(struct stream *stream, struct record *ret)
{
	if (!stream->keyed) {
		if (stream->in.len < sizeof(stream->greetings[0]))
			return 0;
		if (stream->in.data[0] != STREAM_VERSION)
			return -EBADMSG;
		derive_keys(stream);
	}
	if (stream->in.len < 4)
		return 0;
	size_t len = get_u32(stream->in.data);
	if (len < BOX_MIN || len > BOX_MIN + STREAM_DATA_MAX)
		return -EBADMSG;
	if (stream->in.len < 4 + len)
		return 0;

	buf_truncate(&stream->plain, 0);
	char *plain = buf_extend(&stream->plain, len - crypto_secretbox_MACBYTES);
	struct nonce nonce = next_nonce(&stream->received);
	if (crypto_secretbox_open_easy((unsigned char *)plain, (unsigned char *)stream->in.data + 4, len,
				       nonce.bytes, stream->keys[!stream->side]) != 0)
		return -EBADMSG;
	buf_consume(&stream->in, 4 + len);
	*ret = (struct record){ plain[0], get_u32(plain + 1), { plain + RECORD_HEAD_BYTES, len - BOX_MIN } };
	return 1;
}

int stream_get(struct stream *stream, struct record *ret)
{
	if (stream->joined)
		buf_free(&stream->pieces);
	stream->joined = false;
	int got;
	while ((got = get_box(stream, ret)) > 0 && (ret->type == RECORD_PIECE || stream->pieces.len)) {
		if (stream->pieces.len + ret->data.len > RECORD_DATA_MAX)
			return -EBADMSG;
		buf_add(&stream->pieces, ret->data.data, ret->data.len);
		if (ret->type != RECORD_PIECE) {
			ret->data = buf_span(&stream->pieces);
			stream->joined = true;
			break;
		}
	}
	return got;
}

bool stream_receive(struct stream *stream, int fd)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = recv(fd, chunk, sizeof(chunk), MSG_DONTWAIT);
	if (n > 0)
		buf_add(&stream->in, chunk, n);
	return n > 0 || (n < 0 && (errno == EAGAIN || errno == EINTR));
}

bool stream_transmit(struct stream *stream, int fd)
{
	ssize_t n = stream->out.len ? send(fd, stream->out.data, stream->out.len, MSG_DONTWAIT | MSG_NOSIGNAL)
				    : 0;
	if (n > 0)
		buf_consume(&stream->out, n);
	return n >= 0 || errno == EAGAIN || errno == EINTR;
}
