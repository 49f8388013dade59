#include "cli/slurm/submit/moment.h"

#include <ctype.h>
#include <time.h>

#include "lib/text.h"
#include "lib/units.h"

#define DIGITS "0123456789"
#define UNSAID (-1)

struct moment {
	int year, month, day, days_ahead, hour, minute, second;
};

static bool skip_word(const char **s, const char *word)
{
	bool found = strncasecmp(*s, word, strlen(word)) == 0;
	*s += found ? strlen(word) : 0;
	return found;
}

static bool read_number(const char **s, size_t most_digits, int *ret)
{
	const char *start = *s;
	int number = 0;
	for (; isdigit((unsigned char)**s) && (size_t)(*s - start) < most_digits; (*s)++)
		number = number * 10 + (**s - '0');
	*ret = number;
	return *s > start;
}

static bool read_offset(const char *s, int64_t *ret_seconds)
{
	static const struct {
		const char *name;
		int seconds;
	} units[] = { { "seconds", 1 },  { "secs", 1 },   { "minutes", 60 }, { "mins", 60 },
		      { "hours", 3600 }, { "hrs", 3600 }, { "days", 86400 }, { "weeks", 604800 } };
	s += strspn(s, " ");
	int sign = *s == '-' ? -1 : 1, count = 0;
	if (!*s)
		return true;
	if (!skip_word(&s, "+") && !skip_word(&s, "-"))
		return false;
	s += strspn(s, " ");
	if (!read_number(&s, 9, &count))
		return false;
	s += strspn(s, " ");
	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (strncasecmp(s, units[i].name, strlen(s)) == 0) {
			*ret_seconds = (int64_t)sign * count * units[i].seconds;
			return true;
		}
	return false;
}

static bool read_clock(const char **s, struct moment *m)
{
	if (m->hour != UNSAID || !read_number(s, 2, &m->hour) ||
	    (skip_word(s, ":") && !read_number(s, 2, &m->minute)) ||
	    (skip_word(s, ":") && !read_number(s, 2, &m->second)))
		return false;
	*s += strspn(*s, " ");
	bool pm = skip_word(s, "pm");
	if (pm || skip_word(s, "am")) {
		if (m->hour > 12)
			return false;
		m->hour = m->hour % 12 + (pm ? 12 : 0);
	}
	return m->hour < 24 && m->minute < 60 && m->second < 60;
}

static bool read_date(const char **s, struct moment *m)
{
	size_t digits = strspn(*s, DIGITS);
	char between[] = { (*s)[digits], '\0' };
	if (m->month != UNSAID)
		return false;
	if (digits == 4 && (*between == '-' || *between == '/'))
		return read_number(s, 4, &m->year) && skip_word(s, between) && read_number(s, 2, &m->month) &&
		       skip_word(s, between) && read_number(s, 2, &m->day);
	if (digits == 4 || digits == 6)
		*between = '\0';
	else if (*between != '/' && *between != '.')
		return false;
	if (!read_number(s, 2, &m->month) || !skip_word(s, between) || !read_number(s, 2, &m->day))
		return false;
	if (digits == 6 || (*between && skip_word(s, between))) {
		if (!read_number(s, 4, &m->year))
			return false;
		m->year += m->year < 100 ? 2000 : 0;
	}
	return true;
}

static bool read_part(const char **s, struct moment *m)
{
	static const struct {
		const char *name;
		int hour;
	} hours[] = {
		{ "midnight", 0 }, { "elevenses", 11 }, { "noon", 12 }, { "fika", 15 }, { "teatime", 16 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(hours); i++)
		if (m->hour == UNSAID && skip_word(s, hours[i].name)) {
			m->hour = hours[i].hour;
			return true;
		}
	bool tomorrow = skip_word(s, "tomorrow");
	if (tomorrow || skip_word(s, "today")) {
		m->days_ahead = tomorrow;
		return true;
	}
	size_t digits = strspn(*s, DIGITS);
	const char *after = *s + digits + strspn(*s + digits, " ");
	bool clock = *after == ':' || skip_word(&after, "am") || skip_word(&after, "pm");
	if (!clock && m->month != UNSAID && digits <= 2)
		clock = true; /* "2026-01-31T09" */
	return clock ? read_clock(s, m) : read_date(s, m);
}

/* mktime() would make 30 February a day in March. */
static bool is_a_day(const struct tm *when)
{
	struct tm day = { .tm_year = when->tm_year, .tm_mon = when->tm_mon, .tm_mday = when->tm_mday };
	timegm(&day);
	return day.tm_mon == when->tm_mon && day.tm_mday == when->tm_mday;
}

static bool resolve(const struct moment *m, time_t now, time_t *ret)
{
	struct tm today;
	localtime_r(&now, &today);
	struct tm when = today;
	when.tm_hour = m->hour == UNSAID ? 0 : m->hour;
	when.tm_min = m->minute;
	when.tm_sec = m->second;
	when.tm_isdst = -1;
	if (m->month != UNSAID) {
		when.tm_mon = m->month - 1;
		when.tm_mday = m->day;
		bool past = when.tm_mon * 32 + when.tm_mday < today.tm_mon * 32 + today.tm_mday;
		when.tm_year = m->year == UNSAID ? today.tm_year + past : m->year - 1900;
		if (!is_a_day(&when))
			return false;
	} else if (m->days_ahead != UNSAID) {
		when.tm_mday += m->days_ahead;
	} else {
		struct tm copy = when;
		when.tm_mday += mktime(&copy) < now;
	}
	*ret = mktime(&when);
	return *ret > 0;
}

int parse_moment(const char *text, int64_t now_ms, int64_t *ret_ms, struct err *err)
{
	const char *s = text + strspn(text, " ");
	time_t when = now_ms / SECOND_MS;
	bool good = *s;
	if (skip_word(&s, "now")) {
		int64_t offset_s = 0;
		good = read_offset(s, &offset_s);
		when += offset_s;
	} else if (skip_word(&s, "uts")) {
		int64_t seconds = 0;
		good = parse_int(s, 1, UINT32_MAX, &seconds, NULL) >= 0;
		when = seconds;
	} else {
		struct moment m = { UNSAID, UNSAID, UNSAID, UNSAID, UNSAID, 0, 0 };
		while (good && *s) {
			good = read_part(&s, &m);
			s += strspn(s, " -");
			s += (*s == 'T' || *s == 't') && isdigit((unsigned char)s[1]);
		}
		good = good && resolve(&m, when, &when);
	}
	if (!good)
		return err_set(
			err, -EINVAL,
			"expected a time such as 16:00, tomorrow, now+2hours or 2030-01-31T09:30, not '%s'",
			text);
	*ret_ms = when * SECOND_MS;
	return 0;
}
