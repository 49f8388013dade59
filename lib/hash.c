#include "lib/hash.h"

#include <openssl/evp.h>

#include "lib/text.h"

void hash_bytes(const void *data, size_t len, unsigned char ret_hash[HASH_BYTES])
{
	if (!EVP_Digest(data, len, ret_hash, NULL, EVP_sha256(), NULL))
		abort();
}

void hash_hex(const void *data, size_t len, char ret_hex[HASH_HEX_SIZE])
{
	unsigned char hash[HASH_BYTES];
	hash_bytes(data, len, hash);
	text_hex(ret_hex, hash, sizeof(hash));
}

bool hash_hex_valid(const char *s)
{
	unsigned char hash[HASH_BYTES];
	return s && text_unhex(hash, sizeof(hash), s);
}
