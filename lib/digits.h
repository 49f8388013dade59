/* digits.h - decimal numbers for long listings, of whose time printf() and strtoll() would take the most. */
#pragma once

#include <stdint.h>

#define DIGITS_MAX 20

/* Writes at most DIGITS_MAX bytes and no NUL, and returns their end. */
static inline char *digits_put(char *to, int64_t number)
{
	uint64_t left = number < 0 ? -(uint64_t)number : (uint64_t)number;
	if (number < 0)
		*to++ = '-';
	for (uint64_t rest = left; rest >= 10; rest /= 10)
		to++;
	char *end = to + 1;
	do
		*to-- = (char)('0' + left % 10);
	while (left /= 10);
	return end;
}

/* For what digits_put() wrote. It stops at anything else, so other text reads as 0. */
static inline int64_t digits_get(const char *text)
{
	uint64_t value = 0;
	for (const char *s = text + (*text == '-'); *s >= '0' && *s <= '9'; s++)
		value = value * 10 + (uint64_t)(*s - '0');
	return (int64_t)(*text == '-' ? -value : value);
}
