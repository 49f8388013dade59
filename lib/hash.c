#include "lib/hash.h"

#include <openssl/evp.h>
#include <pthread.h>

#include "lib/text.h"

/* Given EVP_sha256(), OpenSSL would look for the code again each time, which takes longer than a short hash.
 */
static EVP_MD *sha256;

static void fetch_sha256(void)
{
	sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

void hash_bytes(const void *data, size_t len, unsigned char ret_hash[HASH_BYTES])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, fetch_sha256);
	if (!sha256 || !EVP_Digest(data, len, ret_hash, NULL, sha256, NULL))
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
