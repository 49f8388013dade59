/* calendar.h - hours of the week by the clock on the wall, whatever daylight saving does to it. */
#pragma once

#include "lib/err.h"
#include "lib/mem.h"

/* Changes of the offset from UTC, in order. The first counts for all earlier times too. None is UTC. */
struct zone_change {
	int64_t from_s;
	int32_t offset_s;
};

typedef VEC(struct zone_change) zone_changes;

/* The same time on the wall, @days later. One that is skipped moves past the gap; of two, it is the first. */
int64_t zone_add_days(const zone_changes *zone, int64_t time_s, int days);

#define WEEK_MINUTES (7 * 24 * 60)

/* A bit for each minute, from Monday at 0:00. */
struct week_hours {
	uint64_t minutes[(WEEK_MINUTES + 63) / 64];
};

/*
 * Reads spans with commas between, each days, times or both: "mon-fri 7:00-19:00", "mon-fri 19-7, sat-sun",
 * "mon,wed 7-12, 13-19". Times alone are for the days of the span before them, or else for every day. A span
 * that passes midnight belongs to the day on which it opens. Refuses hours that never open.
 */
int hours_parse(const char *text, struct week_hours *ret_hours, struct err *err);
void hours_join(struct week_hours *hours, const struct week_hours *more);

/* The first moment from @time_s on at which they are open, or closed. INT64_MAX if there is none. */
int64_t hours_next_open(const struct week_hours *hours, const zone_changes *zone, int64_t time_s);
int64_t hours_next_closed(const struct week_hours *hours, const zone_changes *zone, int64_t time_s);
