/* libarchive undoes every compression but gzip, whose checksum it would not check. */
#include "image/import/plain.h"

#include <archive.h>
#include <zlib.h>

#define BUFFER_BYTES ((size_t)256 << 10)
#define GZIP_ONLY (16 + MAX_WBITS)

struct plain {
	struct inflow in;
	struct archive *filters; /* NULL for gzip, and before the first read */
	z_stream gzip;           /* its input is also what libarchive has not yet been given */
	bool started, in_member;
	int failure; /* of the inflow */
	struct err err;
	char input[BUFFER_BYTES], output[BUFFER_BYTES];
};

struct plain *plain_new(struct inflow in)
{
	struct plain *plain = xcalloc(1, sizeof(*plain));
	plain->in = in;
	if (inflateInit2(&plain->gzip, GZIP_ONLY) != Z_OK)
		abort();
	return plain;
}

void plain_free(struct plain *plain)
{
	archive_read_free(plain->filters);
	inflateEnd(&plain->gzip);
	free(plain);
}

/* False at the end, and after a failure. */
static bool refill(struct plain *plain)
{
	if (!plain->gzip.avail_in && !plain->failure) {
		ssize_t n = plain->in.read(plain->in.context, plain->input, BUFFER_BYTES, &plain->err);
		plain->failure = n < 0 ? (int)n : 0;
		plain->gzip.next_in = (Bytef *)plain->input;
		plain->gzip.avail_in = n < 0 ? 0 : n;
	}
	return plain->gzip.avail_in;
}

/* These return what is wrong, or NULL. */

static const char *next_of_gzip(struct plain *plain, struct span *ret)
{
	z_stream *z = &plain->gzip;
	z->next_out = (Bytef *)plain->output;
	z->avail_out = BUFFER_BYTES;
	while (z->avail_out && refill(plain)) {
		/* Writers pad to a whole block with zeros. */
		if (!plain->in_member && !*z->next_in) {
			z->next_in++;
			z->avail_in--;
			continue;
		}
		int status = inflate(z, Z_NO_FLUSH);
		if (status != Z_OK && status != Z_STREAM_END)
			return z->msg ?: "gzip's data is not valid";
		plain->in_member = status == Z_OK;
		if (!plain->in_member)
			inflateReset(z);
	}
	*ret = (struct span){ plain->output, BUFFER_BYTES - z->avail_out };
	return z->avail_out && plain->in_member ? "gzip's data ends early" : NULL;
}

static la_ssize_t give_input(UNUSED struct archive *archive, void *context, const void **ret_data)
{
	struct plain *plain = context;
	refill(plain);
	size_t len = plain->gzip.avail_in;
	*ret_data = plain->input;
	plain->gzip.avail_in = 0;
	return plain->failure ? -1 : (la_ssize_t)len;
}

static const char *complaint(const struct plain *plain)
{
	return archive_error_string(plain->filters) ?: "it cannot be decompressed";
}

static const char *start(struct plain *plain)
{
	/* Not all of them: others would run programs. */
	static int (*const supports[])(struct archive *) = {
		archive_read_support_filter_bzip2, archive_read_support_filter_xz,
		archive_read_support_filter_lzma,  archive_read_support_filter_lzip,
		archive_read_support_filter_zstd,  archive_read_support_filter_lz4,
		archive_read_support_format_raw,
	};
	plain->started = true;
	if (!refill(plain))
		return "it is empty";
	if (plain->gzip.avail_in >= 2 && memcmp(plain->input, "\x1f\x8b", 2) == 0)
		return NULL;
	if (!(plain->filters = archive_read_new()))
		abort();
	for (size_t i = 0; i < ARRAY_SIZE(supports); i++)
		supports[i](plain->filters);
	struct archive_entry *whole;
	bool good = archive_read_open(plain->filters, plain, NULL, give_input, NULL) == ARCHIVE_OK &&
		    archive_read_next_header(plain->filters, &whole) == ARCHIVE_OK;
	return good ? NULL : complaint(plain);
}

static const char *next_of_filters(struct plain *plain, struct span *ret)
{
	la_ssize_t n = archive_read_data(plain->filters, plain->output, BUFFER_BYTES);
	*ret = (struct span){ plain->output, n < 0 ? 0 : n };
	return n < 0 ? complaint(plain) : NULL;
}

int plain_next(struct plain *plain, struct span *ret, struct err *err)
{
	const char *fault = plain->started ? NULL : start(plain);
	if (!fault)
		fault = plain->filters ? next_of_filters(plain, ret) : next_of_gzip(plain, ret);
	if (plain->failure)
		return err_set(err, plain->failure, "%s", plain->err.text);
	return fault ? err_set(err, -EBADMSG, "the archive is cut short or damaged: %s", fault) : 0;
}
