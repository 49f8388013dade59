/* moment.h - a point in time, in the forms that Slurm's commands take. */
#pragma once

#include "lib/err.h"

/*
 * "now[+|-COUNT[UNIT]]", "uts" and the seconds since 1970, or a day, a time of day or both. A day is
 * YYYY-MM-DD, MM/DD[/YY], MM.DD[.YY], MMDD[YY], "today" or "tomorrow". A time is HH:MM[:SS] with or without
 * AM or PM, or a name such as "noon". What is left open is taken as the next such moment after @now_ms, in
 * local time.
 */
int parse_moment(const char *text, int64_t now_ms, int64_t *ret_ms, struct err *err);
