#include "headnode/config/keys.h"

#include <ctype.h>
#include <net/if.h>

#include "lib/hostlist.h"
#include "lib/protocol.h"
#include "lib/text.h"
#include "lib/units.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"

const char *const class_names[CLASS_COUNT] = {
	[CLASS_STANDARD] = "standard",
	[CLASS_HIGHMEM] = "highmem",
	[CLASS_GPU] = "gpu",
	[CLASS_STORAGE] = "storage",
};

static int keep_if(bool good, const char *expected, const char *value, char **member, struct err *err)
{
	if (!good)
		return err_set(err, -EINVAL, "expected %s, not '%s'", expected, value);
	str_replace(member, value);
	return 0;
}

static bool made_of(const char *value, const char *characters)
{
	return *value && !value[strspn(value, characters)];
}

int parse_word(const char *value, void *member, struct err *err)
{
	return keep_if(made_of(value, WORD_CHARACTERS ".") && strlen(value) < 64,
		       "a name of letters, digits, '.', '-' and '_'", value, member, err);
}

static int parse_words(const char *value, void *member, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(value);
	AUTO(buf_free) struct buf words = { 0 };
	for (char *rest = copy, *word; (word = strsep(&rest, ", \t"));)
		if (*word)
			buf_printf(&words, "%s%s", words.len ? "," : "", word);
	return keep_if(made_of(buf_str(&words), WORD_CHARACTERS ".,"), "words separated by commas",
		       buf_str(&words), member, err);
}

/* Names of users and groups may have blanks, as "domain users" has, so only commas part them. */
static int parse_people(const char *value, void *member, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(value);
	AUTO(buf_free) struct buf names = { 0 };
	for (char *rest = copy, *name; (name = strsep(&rest, ",;"));)
		if (*(name = text_trim(name)))
			buf_printf(&names, "%s%s", names.len ? "," : "", name);
	if (strcasecmp(buf_str(&names), "all") == 0)
		return 0;
	return keep_if(names.len, "names separated by commas, or ALL", buf_str(&names), member, err);
}

static int parse_labels(const char *value, void *member, struct err *err)
{
	return strcasecmp(value, "all") == 0 ? 0 : parse_words(value, member, err);
}

static int parse_hours(const char *value, void *member, struct err *err)
{
	struct window *window = (void *)((char *)member - offsetof(struct window, hours_text));
	str_replace(member, value);
	return hours_parse(value, &window->hours, err);
}

/* 0 stands for no limit. */
static int parse_ceiling(const char *value, void *member, struct err *err)
{
	return strcasecmp(value, "unlimited") == 0 ? 0 : parse_int(value, 1, INT32_MAX, member, err);
}

static int parse_memory_ceiling(const char *value, void *member, struct err *err)
{
	int r = strcasecmp(value, "unlimited") == 0 ? 1 : parse_size(value, MIB, member, err);
	if (r == 0 && (*(int64_t *)member < MIB || *(int64_t *)member > 1024 * TIB))
		return err_set(err, -ERANGE, "expected unlimited, or a size from 1M to 1024T, not '%s'",
			       value);
	return r < 0 ? r : 0;
}

static int parse_path(const char *value, void *member, struct err *err)
{
	return keep_if(value[0] == '/', "a path that starts with /", value, member, err);
}

static int parse_interface(const char *value, void *member, struct err *err)
{
	return keep_if(made_of(value, WORD_CHARACTERS ".") && strlen(value) < IFNAMSIZ,
		       "the name of a network interface, such as eth1", value, member, err);
}

static int parse_domain(const char *value, void *member, struct err *err)
{
	return keep_if(domain_valid(value), "a domain name such as cluster.internal", value, member, err);
}

static int parse_prefix(const char *value, void *member, struct err *err)
{
	AUTO(freep) char *first = xasprintf("%s1", value);
	size_t len = strlen(value);
	bool good = len && len < 48 && host_label_valid(first, len + 1) &&
		    !isdigit((unsigned char)value[len - 1]);
	return keep_if(good, "the start of a host name, not ending in a digit", value, member, err);
}

/* These go into an iPXE script, where '$', '|', '&', '#' and ';' would be taken as commands. */
static int parse_kernel_arguments(const char *value, void *member, struct err *err)
{
	int r = keep_if(!*value || (made_of(value, WORD_CHARACTERS " .,:=/+@") && strlen(value) < 1024),
			"kernel arguments made of letters, digits, spaces and .,:=/+@-_", value, member, err);
	if (r < 0 || text_after(value, "console=") || strstr(value, " console="))
		return r;
	/* Most BMCs carry the second port. The screen is last, as init must be able to open the last. */
	AUTO(freep) char *more = xasprintf("console=ttyS1,115200 console=tty0%s%s", *value ? " " : "", value);
	str_replace(member, more);
	return 0;
}

/* A whole log fits in one reply. */
static int parse_log_size(const char *value, void *member, struct err *err)
{
	int64_t *bytes = member;
	int r = parse_size(value, MIB, bytes, err);
	if (r >= 0 && (*bytes < 16 * KIB || *bytes > 16 * MIB))
		return err_set(err, -ERANGE, "expected a size from 16K to 16M, not '%s'", value);
	return r;
}

static int parse_admit(const char *value, void *member, struct err *err)
{
	static const char *const names[] = {
		[ADMIT_BLANK] = "blank", [ADMIT_ALL] = "all", [ADMIT_MANUAL] = "manual"
	};
	int policy = text_index(names, ARRAY_SIZE(names), value);
	if (policy < 0)
		return err_set(err, -EINVAL, "expected blank, all or manual, not '%s'", value);
	*(enum admit_policy *)member = policy;
	return 0;
}

static int parse_names(const char *value, void *member, struct err *err)
{
	AUTO(hostlist_free) struct hostlist list = { 0 };
	int r = hostlist_parse(&list, value, err);
	if (r < 0)
		return r;
	json_t *names = *(json_t **)member = json_object();
	VEC_EACH(name, &list.names) {
		if (!host_label_valid(*name, strlen(*name)))
			return err_set(err, -EINVAL, "expected a host list such as n[1-4], not '%s'", value);
		js_set_bool(names, strcasecmp(*name, "all") == 0 ? "all" : *name, true);
	}
	return 0;
}

static int parse_members(const char *value, void *member, struct err *err)
{
	struct partition *partition = (void *)((char *)member - offsetof(struct partition, members));
	int r = parse_names(value, member, err);
	if (r >= 0 && json_object_del(partition->members, "all") == 0)
		partition->classes = ~(1u << CLASS_STORAGE);
	return r;
}

static int parse_nodes(const char *value, void *member, struct err *err)
{
	int r = parse_names(value, member, err);
	if (r >= 0 && js_bool(*(json_t **)member, "all"))
		return err_set(err, -EINVAL, "expected the names of nodes, not 'all'");
	return r;
}

/* As in commands, N1 also means n1. A name that missed its node would take that node's protection away. */
static int any_case_nodes(const char *value, void *member, struct err *err)
{
	AUTO(freep) char *lower = xstrdup(value);
	for (char *c = lower; *c; c++)
		*c = (char)tolower((unsigned char)*c);
	AUTO_JSON *others = NULL;
	int r = parse_nodes(value, member, err);
	r = r < 0 ? r : parse_nodes(lower, &others, err);
	return r < 0 ? r : json_object_update(*(json_t **)member, others);
}

/* A bare number is minutes, and whoever meant days would lose the history. */
static int as_history(const char *value, void *member, struct err *err)
{
	int r = parse_duration(value, member, err);
	if (r >= 0 && (*(uint64_t *)member < (uint64_t)24 * 3600 || !value[strspn(value, "0123456789")]))
		return err_set(err, -EINVAL, "expected unlimited, or a day or more such as 365d, not '%s'",
			       value);
	return r;
}

/* A bare number would be minutes elsewhere, and nobody means those here. */
static int as_seconds(const char *value, void *member, struct err *err)
{
	int64_t *seconds = member;
	if (parse_int(value, 0, INT32_MAX, seconds, NULL) < 0 && parse_duration(value, seconds, err) < 0)
		return -EINVAL;
	if (*seconds == TIME_UNLIMITED && *value == '0')
		*seconds = 0;
	return (uint64_t)*seconds <= 3600
		       ? 0
		       : err_set(err, -ERANGE, "expected at most an hour, not '%s'", value);
}

static int parse_command(const char *value, void *member, struct err *err)
{
	return keep_if(value[0] == '/' && strlen(value) < 256,
		       "a program's whole path, and perhaps arguments, in at most 255 bytes", value, member,
		       err);
}

#define PARSER(name, call)                                                                                   \
	static int name(const char *value, void *member, struct err *err)                                    \
	{                                                                                                    \
		return call;                                                                                 \
	}

PARSER(as_subnet, parse_subnet(value, member, err))
PARSER(as_range, parse_address_range(value, member, err))
PARSER(as_address, parse_address(value, member, err))
PARSER(as_port, parse_int(value, 1, 65535, member, err))
PARSER(as_count, parse_int(value, 1, 100000, member, err))
PARSER(as_size, parse_size(value, MIB, member, err))
PARSER(as_rule, rule_parse(value, member, err))
PARSER(as_bool, parse_bool(value, member, err))
PARSER(as_duration, parse_duration(value, member, err))

/* clang-format off */
#define IN(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define AT(member) IN(struct config, member), \
	.is_text = _Generic(((struct config *)0)->member, char *: true, default: false)

const struct key config_keys[] = {
	{ "headnode", "cluster_name", parse_word, AT(cluster_name), .fallback = "drover" },
	{ "headnode", "state_dir", parse_path, AT(state_dir), .fallback = "/var/lib/drover", .needs_restart = true },
	{ "headnode", "run_dir", parse_path, AT(run_dir), .fallback = RUN_DIR, .needs_restart = true },
	{ "headnode", "boot_dir", parse_path, AT(boot_dir), .needs_restart = true },

	{ "network", "interface", parse_interface, AT(interface), .required = true, .needs_restart = true },
	{ "network", "subnet", as_subnet, AT(subnet), .required = true, .needs_restart = true },
	{ "network", "pool", as_range, AT(pool), .required = true, .needs_restart = true },
	{ "network", "addresses", as_range, AT(addresses) },
	{ "network", "domain", parse_domain, AT(domain), .fallback = "cluster.internal", .needs_restart = true },
	{ "network", "gateway", as_address, AT(gateway), .needs_restart = true },
	{ "network", "http_port", as_port, AT(http_port), .fallback = "7780", .needs_restart = true },
	{ "network", "agent_port", as_port, AT(agent_port), .fallback = "7781", .needs_restart = true },
	{ "network", "share_packs", as_bool, AT(share_packs), .fallback = "yes" },
	{ "network", "dnsmasq_include", parse_path, AT(dnsmasq_include), .needs_restart = true },

	{ "nodes", "name_prefix", parse_prefix, AT(name_prefix), .fallback = "n" },
	{ "nodes", "admit", parse_admit, AT(admit), .fallback = "blank" },
	{ "nodes", "image", parse_word, AT(image), .fallback = "default" },
	{ "nodes", "kernel_arguments", parse_kernel_arguments, AT(kernel_arguments), .fallback = "" },
	{ "nodes", "admin_groups", parse_words, AT(admin_groups), .fallback = "sudo,wheel" },

	{ "sync", "local_paths", parse_path_patterns, AT(local_paths) },
	{ "unit", .name = "paths" },

	{ "classes", "highmem_memory", as_size, AT(highmem_bytes), .fallback = "700G" },
	{ "classes", "storage_capacity", as_size, AT(storage_bytes), .fallback = "40T" },
	{ "classes", "storage_disks", as_count, AT(storage_disks), .fallback = "8" },
	{ "classes", "standard_nodes", parse_nodes, AT(class_nodes[CLASS_STANDARD]) },
	{ "classes", "highmem_nodes", parse_nodes, AT(class_nodes[CLASS_HIGHMEM]) },
	{ "classes", "gpu_nodes", parse_nodes, AT(class_nodes[CLASS_GPU]) },
	{ "classes", "storage_nodes", parse_nodes, AT(class_nodes[CLASS_STORAGE]) },
	{ "classes", "login_nodes", parse_nodes, AT(login_nodes) },

	{ "bmc", "setup", as_bool, AT(bmc.setup), .fallback = "yes" },
	{ "bmc", "user", parse_word, AT(bmc.user), .fallback = "drover" },
	{ "bmc", "first_address", as_address, AT(bmc.first_address) },
	{ "bmc", "subnet", as_subnet, AT(bmc.subnet) },
	{ "bmc", "gateway", as_address, AT(bmc.gateway) },
	{ "bmc", "gap", as_seconds, AT(bmc.gap_s) },
	{ "bmc", "redfish_nodes", any_case_nodes, AT(bmc.redfish_nodes) },
	{ "bmc", "sensor_interval", as_duration, AT(bmc.sensor_interval_s), .fallback = "5m" },
	{ "bmc", "consoles", as_bool, AT(bmc.consoles), .fallback = "yes" },
	{ "bmc", "no_console_nodes", any_case_nodes, AT(bmc.no_console_nodes) },
	{ "bmc", "nul_keepalive_nodes", any_case_nodes, AT(bmc.nul_keepalive_nodes) },
	{ "bmc", "console_log_size", parse_log_size, AT(bmc.console_log_bytes), .fallback = "4M" },

	{ "power", "at_once", as_count, AT(power.rest.at_once), .fallback = "64" },
	{ "power", "spacing", as_seconds, AT(power.rest.spacing_s) },
	{ "power", "start_time", as_seconds, AT(power.rest.start_time_s), .fallback = "20s" },
	{ "power", "outlet_command", parse_command, AT(power.outlet_command) },
	{ "power", "outlet_nodes", any_case_nodes, AT(power.outlet_nodes) },
	{ "power", "never_off_nodes", any_case_nodes, AT(power.never_off_nodes) },
	{ "power", "idle_off_after", as_duration, AT(power.idle_off_s), .fallback = "unlimited" },
	{ "power", "keep_on_nodes", any_case_nodes, AT(power.keep_on_nodes) },

	{ "circuit", "nodes", any_case_nodes, IN(struct circuit, nodes) },
	{ "circuit", "at_once", as_count, IN(struct circuit, at_once) },
	{ "circuit", "spacing", as_seconds, IN(struct circuit, spacing_s) },
	{ "circuit", "start_time", as_seconds, IN(struct circuit, start_time_s) },

	{ "jobs", "class_partitions", as_bool, AT(class_partitions), .fallback = "yes" },
	{ "jobs", "default_partition", parse_word, AT(default_partition), .fallback = "batch" },
	{ "jobs", "default_memory_per_cpu", as_size, AT(default_memory_per_cpu_bytes) },
	{ "jobs", "prolog", parse_path, AT(prolog) },
	{ "jobs", "epilog", parse_path, AT(epilog) },
	{ "jobs", "hook_timeout", as_duration, AT(hook_timeout_s), .fallback = "5m" },
	{ "jobs", "keep_history", as_history, AT(keep_history_s), .fallback = "unlimited" },
	{ "jobs", "sendmail", parse_path, AT(sendmail), .fallback = "/usr/sbin/sendmail" },
	{ "jobs", "ssh_needs_job", as_bool, AT(ssh_needs_job), .fallback = "yes" },
	{ "jobs", "require_account", as_bool, AT(require_account), .fallback = "no" },

	/* The scheduler reads these itself. */
	{ "priority", .name = "fair_share_weight" }, { "priority", .name = "age_weight" },
	{ "priority", .name = "brevity_weight" }, { "priority", .name = "size_weight" },
	{ "priority", .name = "qos_weight" },
	{ "priority", .name = "half_life" }, { "priority", .name = "max_age" }, { "priority", .name = "overdue_after" },

#define PARTITION(member) IN(struct partition, member)
	{ "partition", "nodes", parse_members, PARTITION(members) },
	{ "partition", "rule", as_rule, PARTITION(rule) },
	{ "partition", "max_time", as_duration, PARTITION(max_time_s) },
	{ "partition", "default_time", as_duration, PARTITION(default_time_s) },
	{ "partition", "max_nodes", parse_ceiling, PARTITION(max_nodes) },
	{ "partition", "default_memory_per_cpu", parse_memory_ceiling, PARTITION(default_memory_per_cpu_bytes) },
	{ "partition", "max_memory_per_cpu", parse_memory_ceiling, PARTITION(max_memory_per_cpu_bytes) },
	{ "partition", "max_jobs_per_user", parse_ceiling, PARTITION(jobs_per_user) },
	{ "partition", "max_cpus_per_user", parse_ceiling, PARTITION(cpus_per_user) },
	{ "partition", "max_gpus_per_user", parse_ceiling, PARTITION(gpus_per_user) },
	{ "partition", "max_nodes_per_user", parse_ceiling, PARTITION(nodes_per_user) },
	{ "partition", "max_memory_per_user", parse_memory_ceiling, PARTITION(memory_per_user_bytes) },
	{ "partition", "allow_users", parse_people, PARTITION(allowed.users) },
	{ "partition", "allow_groups", parse_people, PARTITION(allowed.groups) },
	{ "partition", "allow_accounts", parse_labels, PARTITION(allowed.accounts) },
	{ "partition", "allow_qos", parse_labels, PARTITION(allowed_qos) },
	{ "partition", "scavenger", as_bool, PARTITION(scavenger) },
	{ "partition", "end_within_window", as_bool, PARTITION(end_within_window) },

	{ "window", "partitions", parse_words, IN(struct window, partition_names) },
	{ "window", "hours", parse_hours, IN(struct window, hours_text) },
	{ "window", "users", parse_people, IN(struct window, audience.users) },
	{ "window", "groups", parse_people, IN(struct window, audience.groups) },
	{ "window", "accounts", parse_labels, IN(struct window, audience.accounts) },

	{ "switch", "nodes", parse_nodes, .offset = 0 },

	{ "node", "features", parse_words, .offset = 0 },
	{ 0 },
};
/* clang-format on */

const char *config_needs_restart(const struct config *running, const struct config *next)
{
	for (const struct key *key = config_keys; key->name; key++) {
		const void *a = (const char *)running + key->offset, *b = (const char *)next + key->offset;
		if (key->needs_restart && (key->is_text ? !streq(*(char *const *)a, *(char *const *)b)
							: memcmp(a, b, key->size) != 0))
			return key->name;
	}
	return NULL;
}
