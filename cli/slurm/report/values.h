/* values.h - times, sizes and groups as Slurm prints them. */
#pragma once

#include "lib/buf.h"
#include "lib/units.h"

/* Follows $SLURM_TIME_FORMAT. Adds nothing for 0. */
void add_time(struct buf *out, int64_t epoch_ms);
/* "00:30:00", "2-00:00:00" or "UNLIMITED": the form of scontrol and sacct. */
void add_clock(struct buf *out, int64_t seconds);
/* "01:02.345" under an hour, else like add_clock(). */
void add_cpu_time(struct buf *out, int64_t ms);

/* How add_size() picks a unit. A command sets it once, from its options. */
extern struct size_style {
	bool as_stored; /* --noconvert */
	char unit;      /* --units: one of SIZE_UNITS, or 0 */
} size_style;

#define SIZE_UNITS "KMGTP"

/* @value counts in @unit. By default it shows in the largest unit of which it is a number of halves. */
void add_size(struct buf *out, int64_t value, char unit);
/* In the largest unit of which it is a whole number. */
void add_whole_size(struct buf *out, int64_t mb);

/* From /etc/group alone, as a static program cannot use NSS. Else it is @gid again. */
NONNULL_RESULT const char *group_name(const char *gid);
