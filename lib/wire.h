/*
 * wire.h - the frames that every Drover program exchanges.
 *
 *   'D' 'R' FRAME_VERSION kind | request id | header length | payload length | JSON header | raw payload
 *
 * The three numbers are 32 bits, big-endian. The header of a request or notice has "method". That of a
 * refusal has "error", a sentence, and "code", a Linux errno. Readers ignore keys that they do not know.
 */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

#define FRAME_VERSION 1
#define FRAME_PREFIX_BYTES 16
#define FRAME_HEADER_MAX ((size_t)1 << 20)
#define FRAME_PAYLOAD_MAX ((size_t)16 << 20)

enum msg_kind {
	MSG_REQUEST = 1, /* gets any number of partial replies, then one reply */
	MSG_NOTICE,      /* gets nothing */
	MSG_PARTIAL,
	MSG_REPLY,
};

/* Owns its header and payload. */
struct msg {
	enum msg_kind kind;
	uint32_t id;
	json_t *header;
	struct buf payload;
};

void msg_free(struct msg *msg); /* leaves it zeroed */

/* Takes over @fields, which may be NULL, and adds the method. */
struct msg msg_call(enum msg_kind kind, const char *method, json_t *fields);
struct msg msg_refusal(uint32_t id, int code, const char *text);

static inline struct msg msg_take(struct msg *msg)
{
	struct msg taken = *msg;
	*msg = (struct msg){ 0 };
	return taken;
}

/* 0, or the negative errno and the sentence of a refusal. */
int msg_check(const struct msg *msg, struct err *err);

void msg_encode(const struct msg *msg, struct buf *out);

/* The length of the whole frame that starts with @prefix, or a negative errno. */
ssize_t frame_length(const void *prefix, size_t payload_max, struct err *err);

/* @frame must be exactly one frame. */
int msg_decode(struct span frame, struct msg *ret, struct err *err);

/* Reads one frame by calling @read_exact, which blocks and returns 0 or a negative errno. */
int msg_read(int (*read_exact)(void *source, void *data, size_t len), void *source, struct msg *ret,
	     struct err *err);

/* A payload with several parts puts a 32-bit length before each. */
void parts_add(struct buf *payload, struct span part);
int parts_split(struct span payload, struct span ret_parts[], size_t count, struct err *err);
