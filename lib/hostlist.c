#include "lib/hostlist.h"

#include <ctype.h>

#include "lib/text.h"

#define DIGITS "0123456789"
#define NUMBER_DIGITS_MAX 9
#define NAME_LENGTH_MAX 255
/* Each bracket is worked out again for each name, so their number multiplies what a list costs. */
#define BRACKETS_MAX 5

void hostlist_free(struct hostlist *list)
{
	VEC_EACH(name, &list->names)
		free(*name);
	VEC_FREE(&list->names);
}

void hostlist_add(struct hostlist *list, const char *name)
{
	VEC_PUSH(&list->names, xstrdup(name));
}

static bool read_number(const char **s, long *ret_value, int *ret_width)
{
	size_t len = strspn(*s, DIGITS);
	*ret_value = strtol(*s, NULL, 10);
	*ret_width = (int)len;
	*s += len;
	return len && len <= NUMBER_DIGITS_MAX;
}

/* Adds every name that starts with @stem and goes on as @s says. Recurses once for each bracket. */
static int expand(struct hostlist *list, struct buf *stem, const char *s, int depth, struct err *err)
{
	size_t plain = strcspn(s, "[]");
	buf_add(stem, s, plain);
	s += plain;
	if (stem->len > NAME_LENGTH_MAX)
		return err_set(err, -EINVAL, "a name is longer than %d characters", NAME_LENGTH_MAX);
	if (!*s) {
		if (list->names.count >= HOSTLIST_MAX)
			return err_set(err, -E2BIG, "it names more than %d hosts", HOSTLIST_MAX);
		hostlist_add(list, stem->data);
		return 0;
	}
	const char *close = strchr(s, ']');
	if (*s == ']' || !close)
		return err_set(err, -EINVAL, "its brackets do not match");
	if (depth == BRACKETS_MAX)
		return err_set(err, -EINVAL, "a name has more than %d pairs of brackets", BRACKETS_MAX);

	for (size_t mark = stem->len; s < close;) {
		s++;
		long first, last;
		int width, last_width;
		bool good = read_number(&s, &first, &width);
		last = first;
		if (good && *s == '-') {
			s++;
			good = read_number(&s, &last, &last_width);
		}
		if (!good || last < first || (*s != ',' && s != close))
			return err_set(err, -EINVAL,
				       "expected rising numbers in the brackets, as in n[1-4,7]");
		for (long n = first; n <= last; n++) {
			buf_truncate(stem, mark);
			buf_printf(stem, "%0*ld", width, n);
			int r = expand(list, stem, close + 1, depth + 1, err);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

static size_t item_length(const char *s)
{
	size_t len = 0;
	for (bool inside = false; s[len] && (inside || !strchr(", \t\r\n", s[len])); len++)
		inside = s[len] == '[' || (inside && s[len] != ']');
	return len;
}

int hostlist_parse(struct hostlist *list, const char *text, struct err *err)
{
	size_t before = list->names.count;
	for (const char *s = text; *s;) {
		size_t len = item_length(s);
		AUTO(freep) char *item = xmemdup(s, len);
		AUTO(buf_free) struct buf stem = { 0 };
		int r = len ? expand(list, &stem, item, 0, err) : 0;
		if (r < 0)
			return err_prefix(err, r, "bad host list '%.100s'", text);
		s += len + (s[len] != '\0');
	}
	return list->names.count > before ? 0 : err_set(err, -EINVAL, "the host list is empty");
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

void hostlist_sort(struct hostlist *list)
{
	if (list->names.count)
		qsort(list->names.items, list->names.count, sizeof(char *), compare_names);
}

/* Where the number at the end of @name starts; its length if there is none. */
static size_t stem_length(const char *name)
{
	size_t len = strlen(name), stem = len;
	while (stem && isdigit((unsigned char)name[stem - 1]))
		stem--;
	return len - stem > NUMBER_DIGITS_MAX ? len : stem;
}

static bool same_stem(const char *a, const char *b, size_t stem)
{
	return a[stem] && stem_length(b) == stem && b[stem] && memcmp(a, b, stem) == 0;
}

/* Whether a range that starts with the digits @first reaches @digits after @steps. */
static bool in_step(const char *first, size_t steps, const char *digits)
{
	char expected[24];
	snprintf(expected, sizeof(expected), "%0*ld", (int)strlen(first),
		 strtol(first, NULL, 10) + (long)steps);
	return streq(expected, digits);
}

char *hostlist_format(const struct hostlist *list)
{
	char **names = list->names.items;
	struct buf out = { 0 };
	for (size_t i = 0, end; i < list->names.count; i = end) {
		size_t stem = stem_length(names[i]);
		for (end = i + 1; end < list->names.count && same_stem(names[i], names[end], stem);)
			end++;
		if (i)
			buf_add_str(&out, ",");
		if (end == i + 1) {
			buf_add_str(&out, names[i]);
			continue;
		}
		buf_add(&out, names[i], stem);
		for (size_t first = i, next; first < end; first = next) {
			for (next = first + 1;
			     next < end && in_step(names[first] + stem, next - first, names[next] + stem);)
				next++;
			buf_printf(&out, "%c%s", first == i ? '[' : ',', names[first] + stem);
			if (next > first + 1)
				buf_printf(&out, "-%s", names[next - 1] + stem);
		}
		buf_add_str(&out, "]");
	}
	return buf_take(&out);
}
