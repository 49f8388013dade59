/*
 * stream.h - the encrypted connection between srun and one node's tasks. It does no I/O of its own.
 *
 * Each side opens with a random greeting. The keys for the two directions come from the step's key and both
 * greetings, so a recording of one connection is of no use on another. Records follow: a 32-bit length, then
 * a libsodium secretbox, numbered in turn, of a type byte, a 32-bit number and data. libsodium is used
 * because it adds nothing to the time that a command takes to start.
 */
#pragma once

#include "lib/buf.h"

#define STREAM_KEY_BYTES 32
#define STREAM_DATA_MAX 65536

enum stream_side {
	STREAM_SRUN,
	STREAM_NODE,
};

enum record_type {
	RECORD_HELLO = 1, /* from a node, with its index; from srun, in answer */
	RECORD_STDIN,     /* no data means the end */
	RECORD_STDOUT,    /* number: the task */
	RECORD_STDERR,
	RECORD_EXIT,   /* number: the task; data: its 32-bit wait status */
	RECORD_SIGNAL, /* number: the signal */
	RECORD_TAKEN,  /* the node has room for the next RECORD_STDIN */
};

struct record {
	enum record_type type;
	uint32_t number;
	struct span data; /* good until the next stream_get() */
};

/* The owner appends what it reads to @in, and writes and consumes @out. The rest is private. */
struct stream {
	struct buf in, out;
	enum stream_side side;
	bool keyed;
	unsigned char key[STREAM_KEY_BYTES], greetings[2][32], keys[2][STREAM_KEY_BYTES];
	uint64_t sent, received;
	struct buf plain;
};

void stream_open(struct stream *stream, enum stream_side side, const unsigned char key[STREAM_KEY_BYTES]);
void stream_free(struct stream *stream);

/* Only once @keyed is set, which stream_get() does when the other greeting has come. */
void stream_put(struct stream *stream, enum record_type type, uint32_t number, struct span data);

/* 1 with a record, 0 if none is whole yet, -EBADMSG if the peer lacks the key or the bytes were altered. */
int stream_get(struct stream *stream, struct record *ret);

/* One read or write on a non-blocking socket. False when the connection has ended. */
bool stream_receive(struct stream *stream, int fd);
bool stream_transmit(struct stream *stream, int fd);
