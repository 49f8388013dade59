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
#define STREAM_DATA_MAX 65536 /* in one box */
#define RECORD_DATA_MAX ((size_t)1 << 30)

enum stream_side {
	STREAM_SRUN,
	STREAM_NODE,
};

enum record_type {
	RECORD_HELLO = 1, /* from a node, with its index; from srun, in answer, with the layout (layout.h) */
	RECORD_STDIN,     /* no data means the end */
	RECORD_STDOUT,    /* number: the task; data: whole lines, unless the output is unbuffered */
	RECORD_STDERR,
	RECORD_EXIT,    /* number: the task; data: its 32-bit wait status */
	RECORD_SIGNAL,  /* number: the signal */
	RECORD_TAKEN,   /* the node has room for the next RECORD_STDIN */
	RECORD_PIECE,   /* the front of a long record; stream_get() joins them up */
	RECORD_COMMAND, /* before the hello of srun, for each task in turn: its arguments, each with a NUL */
	RECORD_WINDOW,  /* number: the terminal's rows << 16 | its columns */
	RECORD_ENDING,  /* the node has been told to end the step */
	RECORD_FAILURE, /* data: why the node gives up on the step */

	/* See channels.h. number: the channel */
	RECORD_CHANNEL_OPEN,
	RECORD_CHANNEL_DATA,
	RECORD_CHANNEL_ROOM,

	RECORD_MPI_JOIN,  /* number: a task that has begun to use MPI */
	RECORD_MPI_LEAVE, /* number: a task that has finished with it in good order */
	RECORD_MPI_ABORT, /* number: a task that ends the step; data: the 32-bit exit code */
	/*
	 * number: how many nodes take part; data: a tag of FENCE_TAG_BYTES, then this node's share. Once all
	 * have sent that tag, each gets it back with every share. The first is PMIx's and the second PMI's.
	 */
	RECORD_FENCE,
	RECORD_BARRIER,
	RECORD_MAIL, /* between PMIx servers. number: the node that it goes to, or that it came from */
};

#define FENCE_TAG_BYTES 8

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
	struct buf plain, pieces;
	bool joined;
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
