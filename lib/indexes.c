#include "lib/indexes.h"

#include <ctype.h>
#include <sys/param.h>

#include "lib/text.h"

/* Bounds the work that overlapping ranges can ask for. */
#define VISITS_MAX (4 * INDEXES_COUNT_MAX)
/* Up to here, a sort costs less than a bit for every index that there could be. */
#define FEW_MAX 1024

void indexes_free(struct indexes *set)
{
	VEC_FREE(&set->runs);
	set->count = 0;
}

static uint32_t run_length(struct index_run run)
{
	return (run.last - run.first) / run.step + 1;
}

void indexes_append(struct indexes *set, uint32_t index)
{
	struct index_run *run = set->runs.count ? &set->runs.items[set->runs.count - 1] : NULL;
	struct index_run next = { index, index, 1 };
	set->count++;
	if (run && run->first == run->last)
		run->step = index - run->last;
	if (run && index == run->last + run->step) {
		run->last = index;
		return;
	}
	/* A pair is no pattern, and neighbours belong together. */
	if (run && run->step > 1 && (run_length(*run) == 2 || index == run->last + 1)) {
		next = (struct index_run){ run->last, index, index - run->last };
		run->last -= run->step;
	}
	VEC_PUSH(&set->runs, next);
}

static bool read_number(const char **s, uint32_t *ret)
{
	*s += strspn(*s, " ");
	if (!isdigit((unsigned char)**s))
		return false;
	unsigned long long value = strtoull(*s, (char **)s, 10);
	*ret = MIN(value, INDEX_MAX + 1);
	*s += strspn(*s, " ");
	return true;
}

static int read_run(const char *part, struct index_run *ret, struct err *err)
{
	const char *s = part;
	*ret = (struct index_run){ .step = 1 };
	bool good = read_number(&s, &ret->first);
	ret->last = ret->first;
	if (good && *s == '-') {
		s++;
		good = read_number(&s, &ret->last);
		if (good && *s == ':') {
			s++;
			good = read_number(&s, &ret->step) && ret->step;
		}
	}
	if (!good || *s)
		return err_set(err, -EINVAL, "expected indexes such as 1-10, 1,3,5 or 0-100:5, not '%.60s'%s",
			       part, strchr(part, '$') ? "; variables are not expanded here" : "");
	if (ret->last < ret->first)
		return err_set(err, -EINVAL, "the range '%.60s' runs backwards", part);
	if (ret->last > INDEX_MAX)
		return err_set(err, -ERANGE, "'%.60s' is past the highest index, %d", part, INDEX_MAX);
	ret->last -= (ret->last - ret->first) % ret->step;
	return 0;
}

static int by_value(const void *pa, const void *pb)
{
	uint32_t a = *(const uint32_t *)pa, b = *(const uint32_t *)pb;
	return (a > b) - (a < b);
}

static void sort_few(struct indexes *set)
{
	uint32_t members[FEW_MAX];
	size_t count = 0;
	INDEXES_EACH(index, set)
		members[count++] = index;
	qsort(members, count, sizeof(*members), by_value);
	indexes_free(set);
	for (size_t i = 0; i < count; i++)
		if (!i || members[i] != members[i - 1])
			indexes_append(set, members[i]);
}

static void sort_many(struct indexes *set)
{
	AUTO(freep) uint64_t *bits = xcalloc(INDEX_MAX / 64 + 1, sizeof(*bits));
	INDEXES_EACH(index, set)
		bits[index / 64] |= (uint64_t)1 << index % 64;
	indexes_free(set);
	for (uint32_t word = 0; word <= INDEX_MAX / 64; word++)
		for (; bits[word]; bits[word] &= bits[word] - 1)
			indexes_append(set, word * 64 + __builtin_ctzll(bits[word]));
}

void indexes_sort(struct indexes *pile)
{
	if (pile->count <= FEW_MAX)
		sort_few(pile);
	else
		sort_many(pile);
}

void indexes_pile(struct indexes *pile, const struct indexes *more)
{
	VEC_EACH(run, &more->runs)
		VEC_PUSH(&pile->runs, *run);
	pile->count += more->count;
}

static int too_many(struct indexes *set, struct err *err)
{
	indexes_free(set);
	return err_set(err, -E2BIG, "an array may have at most %d tasks", INDEXES_COUNT_MAX);
}

int indexes_parse(struct indexes *set, const char *text, struct err *err)
{
	size_t len = strlen(text);
	bool bracketed = len >= 2 && text[0] == '[' && text[len - 1] == ']';
	AUTO(freep) char *copy = xstrdup(text + bracketed);
	copy[len - (bracketed ? 2 : 0)] = '\0';
	bool rising = true;
	for (char *rest = copy, *part; (part = strsep(&rest, ","));) {
		struct index_run run;
		int r = read_run(part, &run, err);
		if (r < 0) {
			indexes_free(set);
			return r;
		}
		rising &= !set->count || run.first > set->runs.items[set->runs.count - 1].last;
		if (rising && run.first == run.last) {
			indexes_append(set, run.first);
			continue;
		}
		VEC_PUSH(&set->runs, run);
		set->count += run_length(run);
		if (set->count > VISITS_MAX)
			return too_many(set, err);
	}
	if (!rising)
		indexes_sort(set);
	return set->count > INDEXES_COUNT_MAX ? too_many(set, err) : 0;
}

/* Gathers neighbours, which may lie in different runs, into one range. */
struct range_writer {
	struct buf *out;
	bool any, open;
	uint32_t first, last;
};

static void end_range(struct range_writer *w)
{
	if (!w->open)
		return;
	buf_printf(w->out, "%s%u", w->any ? "," : "", w->first);
	if (w->last > w->first)
		buf_printf(w->out, "-%u", w->last);
	w->any = true;
	w->open = false;
}

static void add_range(struct range_writer *w, uint32_t first, uint32_t last)
{
	if (!w->open || first != w->last + 1) {
		end_range(w);
		w->first = first;
	}
	w->last = last;
	w->open = true;
}

void indexes_format(const struct indexes *set, struct buf *out)
{
	struct range_writer w = { .out = out };
	VEC_EACH(run, &set->runs) {
		if (run->step == 1) {
			add_range(&w, run->first, run->last);
		} else if (run_length(*run) > 10) {
			end_range(&w);
			add_range(&w, run->first, run->last);
			end_range(&w);
			buf_printf(out, ":%u", run->step);
		} else {
			for (uint32_t index = run->first; index <= run->last; index += run->step)
				add_range(&w, index, index);
		}
	}
	end_range(&w);
}

static int compare_to_run(const void *key, const void *element)
{
	uint32_t index = *(const uint32_t *)key;
	const struct index_run *run = element;
	return index < run->first ? -1 : index > run->last;
}

static struct index_run *find_run(const struct indexes *set, uint32_t index)
{
	struct index_run *run =
		set->count ? bsearch(&index, set->runs.items, set->runs.count, sizeof(*run), compare_to_run)
			   : NULL;
	return run && (index - run->first) % run->step == 0 ? run : NULL;
}

bool indexes_has(const struct indexes *set, uint32_t index)
{
	return find_run(set, index);
}

bool indexes_overlap(const struct indexes *a, const struct indexes *b)
{
	bool fewer = a->count < b->count;
	INDEXES_EACH(index, fewer ? a : b)
		if (indexes_has(fewer ? b : a, index))
			return true;
	return false;
}

bool indexes_remove(struct indexes *set, uint32_t index)
{
	struct index_run *run = find_run(set, index);
	if (!run)
		return false;
	set->count--;
	if (run->first == run->last) {
		VEC_REMOVE(&set->runs, run);
	} else if (index == run->first) {
		run->first += run->step;
	} else if (index == run->last) {
		run->last -= run->step;
	} else {
		size_t at = run - set->runs.items;
		VEC_PUSH(&set->runs, (struct index_run){ 0 });
		run = &set->runs.items[at];
		memmove(run + 1, run, (set->runs.count - at - 1) * sizeof(*run));
		run[0].last = index - run->step;
		run[1].first = index + run->step;
	}
	return true;
}

void indexes_take(struct indexes *set, const struct indexes *wanted, struct indexes *ret_taken)
{
	if (wanted->count == 1) {
		if (indexes_remove(set, wanted->runs.items[0].first))
			indexes_append(ret_taken, wanted->runs.items[0].first);
		return;
	}
	struct indexes kept = { 0 };
	INDEXES_EACH(index, set)
		indexes_append(indexes_has(wanted, index) ? ret_taken : &kept, index);
	indexes_free(set);
	*set = kept;
}
