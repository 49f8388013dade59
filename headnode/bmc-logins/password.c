#include "headnode/bmc-logins/internal.h"

/* The term tells apart the clusters that one process loads. */
void draw_random(struct cluster *cluster, unsigned char ret_bytes[HASH_BYTES])
{
	struct {
		unsigned char seed[HASH_BYTES];
		uint64_t term, draw;
	} input = { .term = cluster->term, .draw = ++logins_of(cluster)->draws };
	memcpy(input.seed, cluster->site.seed, sizeof(input.seed));
	hash_bytes(&input, sizeof(input), ret_bytes);
}

static const struct {
	size_t length;
	const char *marks;
} shapes[PASSWORD_SHAPES] = { { 16, "" }, { 16, "_-" }, { 15, "!@#" }, { 12, "" } };

#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* It starts with a letter, has every kind of character, and no two neighbours are equal or in sequence. */
static bool suits_most_rules(const char *password, const char *marks)
{
	for (const char *c = password; c[1]; c++)
		if (abs((c[0] | 0x20) - (c[1] | 0x20)) <= 1)
			return false;
	return strchr(CAPITALS LETTERS, *password) && strpbrk(password, DIGITS) &&
	       strpbrk(password, CAPITALS) && strpbrk(password, LETTERS) &&
	       (!*marks || strpbrk(password, marks));
}

void draw_password(struct cluster *cluster, unsigned shape, char ret_password[BMC_PASSWORD_MAX + 1])
{
	AUTO(freep) char *alphabet = xasprintf(DIGITS CAPITALS LETTERS "%s", shapes[shape].marks);
	memset(ret_password, 0, BMC_PASSWORD_MAX + 1);
	do {
		unsigned char bytes[HASH_BYTES];
		draw_random(cluster, bytes);
		for (size_t i = 0; i < shapes[shape].length; i++)
			ret_password[i] = alphabet[(bytes[2 * i] << 8 | bytes[2 * i + 1]) % strlen(alphabet)];
	} while (!suits_most_rules(ret_password, shapes[shape].marks));
}
