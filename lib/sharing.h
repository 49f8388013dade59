/* sharing.h - what the head node and the nodes agree on, for nodes to serve objects to each other. */
#pragma once

#include <openssl/hmac.h>

#include "lib/hash.h"
#include "lib/text.h"

#define PACKS_HELD_MAX 1024 /* by one node */

enum transfer_end {
	TRANSFER_HELD,
	TRANSFER_FAILED,    /* the source was dead or slow, or sent something else */
	TRANSFER_GONE,      /* the source no longer had the object */
	TRANSFER_ABANDONED, /* through no fault of the source's */
	TRANSFER_ENDS,
};

static const char *const transfer_end_names[TRANSFER_ENDS] = { "held", "failed", "gone", "abandoned" };

/*
 * The head node's word that whoever proves the key whose hash is @key may read @object from the node that
 * chose @secret. A certificate alone would not do: a machine has one before it is admitted, and keeps it
 * after its key has been replaced.
 */
static inline void pack_pass(const char *secret, const char *key, const char *object,
			     char ret_pass[HASH_HEX_SIZE])
{
	AUTO(freep) char *text = xasprintf("%s %s", key, object);
	unsigned char tag[HASH_BYTES];
	if (!HMAC(EVP_sha256(), secret, HASH_HEX_SIZE - 1, (unsigned char *)text, strlen(text), tag, NULL))
		abort();
	text_hex(ret_pass, tag, sizeof(tag));
}
