/* Partitions, their time windows, and licences: the parts of the file that are lists. */
#include <sys/param.h>

#include "headnode/config/keys.h"
#include "lib/text.h"
#include "lib/units.h"
#include "sched/sched.h"

#define LICENCE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.@+"

void audience_free(struct audience *audience)
{
	free(audience->users);
	free(audience->groups);
	free(audience->accounts);
	free(audience->uids);
	free(audience->gids);
}

void partitions_free(struct config *config)
{
	VEC_EACH(partition, &config->partitions) {
		free(partition->name);
		json_decref(partition->members);
		rule_free(partition->rule);
		audience_free(&partition->allowed);
		free(partition->allowed_qos);
	}
	VEC_EACH(window, &config->windows) {
		free(window->name);
		free(window->partition_names);
		free(window->hours_text);
		audience_free(&window->audience);
	}
	VEC_EACH(licence, &config->licences)
		free(licence->name);
	VEC_FREE(&config->partitions);
	VEC_FREE(&config->windows);
	VEC_FREE(&config->licences);
}

int config_find_partition(const struct config *config, const char *name)
{
	VEC_EACH(partition, &config->partitions)
		if (name && strcasecmp(partition->name, name) == 0)
			return (int)(partition - config->partitions.items);
	return -1;
}

struct partition *partition_named(struct config *config, const char *name, int line)
{
	if (config_find_partition(config, name) < 0)
		VEC_PUSH(&config->partitions, (struct partition){ .name = xstrdup(name), .line = line });
	return &config->partitions.items[config_find_partition(config, name)];
}

struct window *window_named(struct config *config, const char *name, int line)
{
	VEC_EACH(window, &config->windows)
		if (strcasecmp(window->name, name) == 0)
			return window;
	VEC_PUSH(&config->windows, (struct window){ .name = xstrdup(name), .line = line });
	return &config->windows.items[config->windows.count - 1];
}

const struct licence *config_find_licence(const struct config *config, const char *name)
{
	VEC_EACH(licence, &config->licences)
		if (strcasecmp(licence->name, name) == 0)
			return licence;
	return NULL;
}

int licence_add(struct config *config, const char *name, const char *count, struct err *err)
{
	int64_t number = 0;
	if (!*name || name[strspn(name, LICENCE_CHARACTERS)] || strlen(name) >= 64)
		return err_set(err, -EINVAL,
			       "expected a licence's name of letters, digits and -_.@+, not '%s'", name);
	if (config_find_licence(config, name))
		return err_set(err, -EINVAL, "the licence %s is already set", name);
	if (parse_int(count, 0, INT32_MAX, &number, err) < 0)
		return err_prefix(err, -EINVAL, "%s", name);
	VEC_PUSH(&config->licences, (struct licence){ xstrdup(name), number });
	return 0;
}

static void add_built_in(struct config *config, const char *name, unsigned classes)
{
	struct partition *partition = partition_named(config, name, 0);
	if (!partition->members && !partition->rule)
		partition->classes = classes;
}

static int finish_window(struct config *config, struct window *window, struct err *err)
{
	if (!window->hours_text || !window->partition_names)
		return err_set(err, -EINVAL, "[window %s] would never open: expected a line '%s'",
			       window->name,
			       window->hours_text ? "partitions = NAMES" : "hours = mon-fri 7:00-19:00");
	AUTO(freep) char *names = xstrdup(window->partition_names);
	for (char *rest = names, *name; (name = strsep(&rest, ","));) {
		int number = config_find_partition(config, name);
		if (number < 0)
			return err_set(err, -EINVAL,
				       "[window %s] is for the partition '%s', and there is none",
				       window->name, name);
		window->partitions |= (uint64_t)1 << number;
		config->partitions.items[number].has_windows = true;
	}
	return 0;
}

static int finish_partition(const struct config *config, struct partition *partition, struct err *err)
{
	int64_t *memory = &partition->default_memory_per_cpu_bytes,
		most = partition->max_memory_per_cpu_bytes;
	if (!partition->classes && !partition->members && !partition->rule)
		return err_set(err, -EINVAL,
			       "expected a line 'nodes = ...' or 'rule = ...' in [partition %s]",
			       partition->name);
	if (!partition->max_time_s)
		partition->max_time_s = TIME_UNLIMITED;
	if (!partition->default_time_s)
		partition->default_time_s = partition->max_time_s;
	if ((uint64_t)partition->default_time_s > (uint64_t)partition->max_time_s)
		return err_set(err, -EINVAL, "expected the default_time of %s to be within its max_time",
			       partition->name);
	if (most && *memory > most)
		return err_set(
			err, -EINVAL,
			"expected the default_memory_per_cpu of %s to be within its max_memory_per_cpu",
			partition->name);
	if (!*memory)
		*memory = config->default_memory_per_cpu_bytes;
	if (most && (!*memory || *memory > most))
		*memory = most;
	if (partition->end_within_window && !partition->has_windows)
		return err_set(err, -EINVAL,
			       "[partition %s] has end_within_window, but no [window] is for it",
			       partition->name);
	return 0;
}

int partitions_finish(struct config *config, struct place *place)
{
	if (config->class_partitions) {
		add_built_in(config, "batch", ~(1u << CLASS_STORAGE));
		for (int i = 0; i < CLASS_COUNT; i++)
			add_built_in(config, class_names[i], 1u << i);
	}
	place->line = 0;
	if (config->partitions.count > SCHED_PARTITIONS_MAX)
		return err_set(&place->err, -EINVAL, "expected at most %d partitions, built-in ones included",
			       SCHED_PARTITIONS_MAX);
	int r = 0, windows = 0;
	for (size_t i = 0; r >= 0 && i < config->windows.count; i++) {
		place->line = config->windows.items[i].line;
		r = finish_window(config, &config->windows.items[i], &place->err);
		windows += __builtin_popcountll(config->windows.items[i].partitions);
		if (windows > SCHED_WINDOWS_MAX)
			return err_set(
				&place->err, -EINVAL,
				"expected at most %d windows, counting one for each of their partitions",
				SCHED_WINDOWS_MAX);
	}
	for (size_t i = 0; r >= 0 && i < config->partitions.count; i++) {
		place->line = config->partitions.items[i].line;
		r = finish_partition(config, &config->partitions.items[i], &place->err);
	}
	return r;
}
