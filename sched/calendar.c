/* Hours of the week: reading them, and finding the next moment at which they open or close. */
#include "sched/calendar.h"

#include <ctype.h>
#include <strings.h>
#include <sys/param.h>

#include "lib/text.h"

#define DAY_MINUTES (24 * 60)
#define DAY_S ((int64_t)DAY_MINUTES * 60)
#define WEEK_S (7 * DAY_S)
/* The epoch was a Thursday. */
#define EPOCH_WEEKDAY 3
#define EVERY_DAY 0x7f
#define BLANKS " \t"

/* A stretch of time with one offset. */
struct era {
	int32_t offset_s;
	int64_t end_s;
};

static struct era era_at(const zone_changes *zone, int64_t time_s)
{
	if (!zone || !zone->count)
		return (struct era){ 0, INT64_MAX };
	size_t low = 1, high = zone->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (zone->items[middle].from_s <= time_s)
			low = middle + 1;
		else
			high = middle;
	}
	return (struct era){ zone->items[low - 1].offset_s,
			     low < zone->count ? zone->items[low].from_s : INT64_MAX };
}

int64_t zone_add_days(const zone_changes *zone, int64_t time_s, int days)
{
	int64_t wall_s = time_s + era_at(zone, time_s).offset_s + days * DAY_S;
	/* No offset is as large as a day. */
	struct era era = era_at(zone, wall_s - DAY_S);
	while (wall_s - era.offset_s >= era.end_s) {
		struct era next = era_at(zone, era.end_s);
		if (wall_s - next.offset_s < era.end_s)
			break;
		era = next;
	}
	return wall_s - era.offset_s;
}

static const char *const day_names[] = { "monday", "tuesday",  "wednesday", "thursday",
					 "friday", "saturday", "sunday" };

static bool read_dash(const char **s)
{
	const char *at = *s + strspn(*s, BLANKS), *after = text_after(at, "-") ?: text_after(at, "\u2013");
	if (after)
		*s = after + strspn(after, BLANKS);
	return after;
}

/* From three letters up to the whole name. */
static int read_day(const char **s, struct err *err)
{
	size_t len = 0;
	while (isalpha((unsigned char)(*s)[len]))
		len++;
	for (int day = 0; len >= 3 && day < 7; day++)
		if (strncasecmp(*s, day_names[day], len) == 0) {
			*s += len;
			return day;
		}
	return err_set(err, -EINVAL, "expected a day such as mon, not '%.*s'",
		       (int)MIN(len ?: strlen(*s), 20), *s);
}

/* Such as "mon-wed,fri". Returns a bit for each. */
static int read_days(const char **s, struct err *err)
{
	for (int days = 0;; ++*s) {
		int day = read_day(s, err), last = day >= 0 && read_dash(s) ? read_day(s, err) : day;
		if (last < 0)
			return last;
		for (days |= 1 << last; day != last; day = (day + 1) % 7)
			days |= 1 << day;
		if (**s != ',')
			return days;
	}
}

/* Returns the minute of the day. */
static int read_time(const char **s, struct err *err)
{
	const char *at = *s;
	size_t digits = strspn(at, "0123456789");
	bool minutes = at[digits] == ':' && strspn(at + digits + 1, "0123456789") == 2;
	if (digits == 1 || digits == 2) {
		long minute = minutes ? strtol(at + digits + 1, NULL, 10) : 0;
		long total = 60 * strtol(at, NULL, 10) + minute;
		*s += digits + (minutes ? 3 : 0);
		if (minute < 60 && total <= DAY_MINUTES && **s != ':')
			return (int)total;
	}
	return err_set(err, -EINVAL, "expected a time from 0:00 to 24:00, not '%.20s'", at);
}

static void open_minutes(struct week_hours *hours, int first, int count)
{
	for (int minute = first; minute < first + count; minute++)
		hours->minutes[minute % WEEK_MINUTES / 64] |= (uint64_t)1 << minute % WEEK_MINUTES % 64;
}

static int read_times(const char *s, int *ret_from, int *ret_minutes, struct err *err)
{
	int from = read_time(&s, err);
	if (from < 0)
		return from;
	if (!read_dash(&s))
		return err_set(err, -EINVAL, "expected two times, as in 7:00-19:00");
	int to = read_time(&s, err);
	if (to < 0)
		return to;
	if (*s)
		return err_set(err, -EINVAL, "expected a comma before '%.20s'", s + strspn(s, BLANKS));
	*ret_from = from;
	*ret_minutes = to - from + (to < from ? DAY_MINUTES : 0);
	if (!*ret_minutes)
		return err_set(err, -EINVAL, "it closes as it opens, so it never opens; a whole day is 0-24");
	return 0;
}

/* A comma with a letter on each side joins days. Any other ends a span. */
static char *next_span(char **rest)
{
	char *span = *rest, *comma = span ? strchr(span, ',') : NULL;
	while (comma && comma > span && isalpha((unsigned char)comma[-1]) && isalpha((unsigned char)comma[1]))
		comma = strchr(comma + 1, ',');
	if (comma)
		*comma++ = '\0';
	*rest = comma;
	return span;
}

struct reading {
	struct week_hours hours;
	int days;      /* of the last span, which times alone go on with */
	bool lone_day; /* the last span was one day, without times */
};

static int read_span(const char *s, struct reading *reading, struct err *err)
{
	int days = isdigit((unsigned char)*s) ? reading->days ?: EVERY_DAY : read_days(&s, err);
	int from = 0, minutes = DAY_MINUTES;
	int r = days >= 0 && *s ? read_times(s + strspn(s, BLANKS), &from, &minutes, err) : days;
	if (r < 0)
		return r;
	if (reading->lone_day && minutes != DAY_MINUTES)
		return err_set(err, -EINVAL,
			       "are those times for the day before it too? Then leave out the space, as in "
			       "mon,wed 7-19; if not, give that day 0-24");
	reading->lone_day = !*s && __builtin_popcount(days) == 1;
	reading->days = days;
	for (int day = 0; day < 7; day++)
		if (days >> day & 1)
			open_minutes(&reading->hours, day * DAY_MINUTES + from, minutes);
	return 0;
}

int hours_parse(const char *text, struct week_hours *ret_hours, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	struct reading reading = { 0 };
	for (char *rest = copy, *span; (span = next_span(&rest));) {
		span = text_trim(span);
		int r = *span ? read_span(span, &reading, err) : 0;
		if (r < 0)
			return err_prefix(err, r, "'%.40s'", span);
	}
	if (!reading.days)
		return err_set(err, -EINVAL, "it never opens; expected hours such as mon-fri 7:00-19:00");
	*ret_hours = reading.hours;
	return 0;
}

void hours_join(struct week_hours *hours, const struct week_hours *more)
{
	for (size_t i = 0; i < ARRAY_SIZE(hours->minutes); i++)
		hours->minutes[i] |= more->minutes[i];
}

/* How many minutes after @first is the next that is as wanted; -1 if none of the week's is. */
static int minutes_until(const struct week_hours *hours, int first, bool open)
{
	for (int ahead = 0; ahead < WEEK_MINUTES;) {
		int minute = (first + ahead) % WEEK_MINUTES,
		    left = MIN(64 - minute % 64, WEEK_MINUTES - minute);
		uint64_t word =
			(open ? hours->minutes[minute / 64] : ~hours->minutes[minute / 64]) >> minute % 64;
		if (word && __builtin_ctzll(word) < left)
			return ahead + __builtin_ctzll(word);
		ahead += left;
	}
	return -1;
}

static int64_t next_moment(const struct week_hours *hours, const zone_changes *zone, int64_t time_s,
			   bool open)
{
	while (time_s < INT64_MAX - 2 * WEEK_S) {
		struct era era = era_at(zone, time_s);
		int64_t second = ((time_s + era.offset_s + EPOCH_WEEKDAY * DAY_S) % WEEK_S + WEEK_S) % WEEK_S;
		int64_t ahead = minutes_until(hours, (int)(second / 60), open);
		if (ahead < 0)
			break;
		int64_t found_s = ahead ? time_s - second % 60 + 60 * ahead : time_s;
		if (found_s < era.end_s)
			return found_s;
		time_s = era.end_s;
	}
	return INT64_MAX;
}

int64_t hours_next_open(const struct week_hours *hours, const zone_changes *zone, int64_t time_s)
{
	return next_moment(hours, zone, time_s, true);
}

int64_t hours_next_closed(const struct week_hours *hours, const zone_changes *zone, int64_t time_s)
{
	return next_moment(hours, zone, time_s, false);
}
