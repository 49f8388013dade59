/*
 * err.h - an error is a negative errno for the caller and a sentence for the operator.
 *
 * Libraries return errors; the program logs each one once. @err may be NULL everywhere.
 */
#pragma once

#include <errno.h>

#include "lib/mem.h"

struct err {
	char text[512];
};

void err_format(struct err *err, const char *fmt, ...) PRINTF(2, 3);
void err_format_sys(struct err *err, const char *fmt, ...) PRINTF(2, 3);
void err_format_prefix(struct err *err, const char *fmt, ...) PRINTF(2, 3);

static inline int negative_errno(void)
{
	int code = -errno;
	return code < 0 ? code : -EIO;
}

/* These are macros so that static analysis sees which value comes back. */

/* Sets the sentence and yields @code. */
#define err_set(err, code, ...) (err_format(err, __VA_ARGS__), (code))
/* Sets "sentence: what errno says" and yields -errno. */
#define err_sys(err, ...) (err_format_sys(err, __VA_ARGS__), negative_errno())
/* Puts "context: " before the sentence and yields @code. */
#define err_prefix(err, code, ...) (err_format_prefix(err, __VA_ARGS__), (code))
