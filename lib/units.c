#include "lib/units.h"

#include <ctype.h>
#include <inttypes.h>
#include <time.h>

#include "lib/digits.h"
#include "lib/text.h"

#define DIGITS "0123456789"

int parse_int(const char *text, int64_t min, int64_t max, int64_t *ret, struct err *err)
{
	char *end;
	errno = 0;
	long long value = strtoll(text, &end, 10);
	if (errno || end == text || *end || value < min || value > max)
		return err_set(err, -EINVAL,
			       "expected a whole number from %" PRId64 " to %" PRId64 ", not '%s'", min, max,
			       text);
	*ret = value;
	return 0;
}

int parse_bool(const char *text, bool *ret, struct err *err)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };
	int i = text_index(words, ARRAY_SIZE(words), text);
	if (i < 0)
		return err_set(err, -EINVAL, "expected yes or no, not '%s'", text);
	*ret = i % 2;
	return 0;
}

/* Reads digits with an optional fraction, and the blanks after them. Returns the rest, or NULL. */
static const char *read_decimal(const char *text, long double *ret)
{
	size_t len = strspn(text, DIGITS);
	if (len && text[len] == '.' && isdigit((unsigned char)text[len + 1]))
		len += 1 + strspn(text + len + 1, DIGITS);
	char number[24];
	if (!len || len >= sizeof(number))
		return NULL;
	text_copy(number, len + 1, text);
	*ret = strtold(number, NULL);
	return text + len + strspn(text + len, " ");
}

static int64_t round_up(long double value)
{
	int64_t whole = (int64_t)value;
	return whole + (value - whole > 1e-6L);
}

int parse_size(const char *text, int64_t default_unit, int64_t *ret_bytes, struct err *err)
{
	static const char prefixes[] = "KMGTP";
	static const char *const endings[] = { "", "B", "iB" };
	long double value = 0;
	const char *unit = read_decimal(text, &value);
	const char *prefix = unit && *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	if (!unit || (*unit && (!prefix || text_index(endings, ARRAY_SIZE(endings), unit + 1) < 0)))
		return err_set(err, -EINVAL, "expected a size such as 500M or 1.5G, not '%s'", text);
	value *= prefix ? KIB << 10 * (prefix - prefixes) : default_unit;
	if (value > (long double)(1024 * 1024 * TIB))
		return err_set(err, -ERANGE, "the size '%s' is too large", text);
	*ret_bytes = round_up(value);
	return 0;
}

static int64_t suffixed_seconds(const char *text)
{
	static const char *const units[] = { "s", "m", "min", "h", "d" };
	static const int seconds[] = { 1, 60, 60, 3600, 86400 };
	long double value = 0;
	int unit = text_index(units, ARRAY_SIZE(units), read_decimal(text, &value));
	return unit < 0 || value > 1e9L ? -1 : round_up(value * seconds[unit]);
}

static int64_t clock_seconds(const char *text)
{
	int64_t parts[4];
	size_t count = 0;
	bool days = false;
	for (;; text++) {
		size_t len = strspn(text, DIGITS);
		if (!len || len > 9 || count == (days ? 4u : 3u))
			return -1;
		parts[count++] = strtoll(text, NULL, 10);
		text += len;
		if (!*text)
			break;
		if (*text == '-' && count == 1)
			days = true;
		else if (*text != ':')
			return -1;
	}
	static const int64_t weights[] = { 86400, 3600, 60, 1 };
	size_t first = days ? 0 : count == 3 ? 1 : 2;
	int64_t total = 0;
	for (size_t i = 0; i < count; i++)
		total += parts[i] * weights[first + i];
	return total;
}

int parse_duration(const char *text, int64_t *ret_seconds, struct err *err)
{
	static const char *const endless[] = { "unlimited", "infinite", "-1" };
	int64_t seconds = text_index(endless, ARRAY_SIZE(endless), text) >= 0 ? 0 : clock_seconds(text);
	if (seconds < 0)
		seconds = suffixed_seconds(text);
	if (seconds < 0)
		return err_set(err, -EINVAL,
			       "expected a time such as 30 (minutes), 2:00:00, 1-12 or 2h, not '%s'", text);
	if (seconds > INT32_MAX)
		return err_set(err, -ERANGE, "the time '%s' is too long", text);
	*ret_seconds = seconds ? seconds : TIME_UNLIMITED;
	return 0;
}

struct unit_text format_size(int64_t bytes)
{
	static const char *const names[] = { "B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	size_t unit = 0;
	for (int64_t rest = bytes; rest >= 1024; rest /= 1024)
		unit++;
	double value = (double)bytes / (double)((int64_t)1 << 10 * unit);
	struct unit_text text;
	snprintf(text.s, sizeof(text.s), "%.*f %s", unit && value < 100, value, names[unit]);
	return text;
}

/* Without snprintf(), as squeue calls it for each row. */
struct unit_text format_duration(int64_t seconds)
{
	static const int64_t units[] = { 86400, 3600, 60, 1 };
	if (seconds < 0)
		return (struct unit_text){ "UNLIMITED" };
	struct unit_text text = { "" };
	size_t first = seconds >= units[0] ? 0 : seconds >= units[1] ? 1 : 2;
	char *to = digits_put(text.s, seconds / units[first]);
	for (size_t i = first + 1; i < ARRAY_SIZE(units); i++) {
		int part = (int)(seconds % units[i - 1]) / (int)units[i];
		*to++ = i == 1 ? '-' : ':';
		*to++ = (char)('0' + part / 10);
		*to++ = (char)('0' + part % 10);
	}
	return text;
}

struct unit_text format_time(int64_t epoch_ms)
{
	struct unit_text text = { "Unknown" };
	time_t when = epoch_ms / 1000;
	struct tm tm;
	if (localtime_r(&when, &tm))
		strftime(text.s, sizeof(text.s), "%Y-%m-%dT%H:%M:%S", &tm);
	return text;
}

static int64_t clock_ms(clockid_t clock)
{
	struct timespec ts;
	clock_gettime(clock, &ts);
	return ts.tv_sec * SECOND_MS + ts.tv_nsec / 1000000;
}

int64_t clock_wall_ms(void)
{
	return clock_ms(CLOCK_REALTIME);
}

int64_t clock_monotonic_ms(void)
{
	return clock_ms(CLOCK_MONOTONIC);
}
