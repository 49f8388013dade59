/* units.h - numbers, sizes and times as people write them. An error says what was expected. */
#pragma once

#include "lib/err.h"

#define KIB ((int64_t)1 << 10)
#define MIB ((int64_t)1 << 20)
#define GIB ((int64_t)1 << 30)
#define TIB ((int64_t)1 << 40)

#define SECOND_MS ((int64_t)1000)
#define MINUTE_MS (60 * SECOND_MS)

#define TIME_UNLIMITED ((int64_t)-1)

int parse_int(const char *text, int64_t min, int64_t max, int64_t *ret, struct err *err);

/* yes/no, true/false, on/off or 1/0, in any case. */
int parse_bool(const char *text, bool *ret, struct err *err);

/* "4000", "1.5G", "16 GiB": powers of 1024, rounded up to a byte. A bare number counts in @default_unit. */
int parse_size(const char *text, int64_t default_unit, int64_t *ret_bytes, struct err *err);

/*
 * Slurm's M, M:S, H:M:S, D-H, D-H:M and D-H:M:S, or a number with s, m, h or d after it. Zero, "unlimited"
 * and "infinite" give TIME_UNLIMITED.
 */
int parse_duration(const char *text, int64_t *ret_seconds, struct err *err);

struct unit_text {
	char s[32];
};

struct unit_text format_size(int64_t bytes);       /* "3.8 GiB" */
struct unit_text format_duration(int64_t seconds); /* "0:05", "1:00:00", "2-00:00:00", "UNLIMITED" */
struct unit_text format_time(int64_t epoch_ms);    /* "2026-01-31T09:30:00", local time */

int64_t clock_wall_ms(void);
int64_t clock_monotonic_ms(void);
