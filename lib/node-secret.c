/* The key formats are those of RFC 8709 and of OpenSSH's PROTOCOL.key. */
#include "lib/node-secret.h"

#include <openssl/evp.h>
#include <sys/param.h>

#include "lib/text.h"

#define KEY_TYPE "ssh-ed25519"
#define KEY_BYTES 32
#define LINE_BYTES 48

static void derive(const char *secret, const char *purpose, unsigned char ret[HASH_BYTES])
{
	AUTO(freep) char *input = xasprintf("%s %s", purpose, secret);
	hash_bytes(input, strlen(input), ret);
}

void node_machine_id(const char *secret, struct buf *out)
{
	unsigned char bytes[HASH_BYTES];
	char hex[33];
	derive(secret, "machine-id", bytes);
	/* A version 4 UUID, as systemd makes them. */
	bytes[6] = (bytes[6] & 0x0f) | 0x40;
	bytes[8] = (bytes[8] & 0x3f) | 0x80;
	text_hex(hex, bytes, 16);
	buf_printf(out, "%s\n", hex);
}

static void add_string(struct buf *out, const void *data, size_t len)
{
	buf_add_u32(out, len);
	buf_add(out, data, len);
}

static void add_base64_line(struct buf *out, const char *data, size_t len)
{
	unsigned char line[128];
	EVP_EncodeBlock(line, (const unsigned char *)data, len);
	buf_printf(out, "%s\n", line);
}

/* @ret_pair is the private half and then the public one. @blob gets the public key as SSH sends it. */
static void make_key(const char *secret, unsigned char ret_pair[2 * KEY_BYTES], struct buf *blob)
{
	size_t len = KEY_BYTES;
	derive(secret, KEY_TYPE, ret_pair);
	EVP_PKEY *key = EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, ret_pair, KEY_BYTES);
	if (!key || EVP_PKEY_get_raw_public_key(key, ret_pair + KEY_BYTES, &len) != 1)
		abort();
	EVP_PKEY_free(key);
	add_string(blob, KEY_TYPE, strlen(KEY_TYPE));
	add_string(blob, ret_pair + KEY_BYTES, KEY_BYTES);
}

void node_host_key_public(const char *secret, struct buf *out)
{
	unsigned char pair[2 * KEY_BYTES];
	AUTO(buf_free) struct buf blob = { 0 };
	make_key(secret, pair, &blob);
	buf_add_str(out, KEY_TYPE " ");
	add_base64_line(out, blob.data, blob.len);
}

void node_host_key_private(const char *secret, struct buf *out)
{
	unsigned char pair[2 * KEY_BYTES];
	AUTO(buf_free) struct buf blob = { 0 }, inner = { 0 }, file = { 0 };
	make_key(secret, pair, &blob);

	/* Two equal numbers, which show that an encrypted key was decrypted. */
	buf_add_u32(&inner, 0);
	buf_add_u32(&inner, 0);
	buf_add(&inner, blob.data, blob.len);
	add_string(&inner, pair, sizeof(pair));
	add_string(&inner, "", 0); /* the comment */
	for (char pad = 1; inner.len % 8; pad++)
		buf_add(&inner, &pad, 1);

	buf_add_field(&file, "openssh-key-v1");
	add_string(&file, "none", 4); /* the cipher, the key derivation, and its options */
	add_string(&file, "none", 4);
	add_string(&file, "", 0);
	buf_add_u32(&file, 1);
	add_string(&file, blob.data, blob.len);
	add_string(&file, inner.data, inner.len);

	buf_add_str(out, "-----BEGIN OPENSSH PRIVATE KEY-----\n");
	for (size_t at = 0; at < file.len; at += LINE_BYTES)
		add_base64_line(out, file.data + at, MIN(LINE_BYTES, file.len - at));
	buf_add_str(out, "-----END OPENSSH PRIVATE KEY-----\n");
}
