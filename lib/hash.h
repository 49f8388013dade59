/* hash.h - SHA-256, which names images, scripts and keys. Needs libcrypto. */
#pragma once

#include "lib/mem.h"

#define HASH_BYTES 32
#define HASH_HEX_SIZE (2 * HASH_BYTES + 1)

void hash_bytes(const void *data, size_t len, unsigned char ret_hash[HASH_BYTES]);
void hash_hex(const void *data, size_t len, char ret_hex[HASH_HEX_SIZE]);

/* Whether @s is a hash in lower-case hex, and so also safe as a file name. */
bool hash_hex_valid(const char *s);
