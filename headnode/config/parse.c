/* Reads the file with inih, then checks that the keys make sense together. */
#include <ctype.h>
#include <ini.h>

#include "headnode/config/keys.h"
#include "lib/text.h"
#include "lib/units.h"
#include "sched/sched.h"

#define LINE_LENGTH_MAX 16000
/* inih silently cuts a heading to one more than this. */
#define HEADING_LENGTH_MAX 48

struct parser {
	struct config *config;
	struct span rest;
	int line;
	json_t *seen; /* "section key": the line that set it */
	struct err err;
	bool failed;
};

void config_free(struct config *config)
{
	for (const struct key *key = config_keys; key->name; key++)
		if (key->is_text)
			free(*(char **)((char *)config + key->offset));
	VEC_EACH(partition, &config->partitions) {
		free(partition->name);
		json_decref(partition->members);
		rule_free(partition->rule);
	}
	for (int i = 0; i < CLASS_COUNT; i++)
		json_decref(config->class_nodes[i]);
	json_decref(config->login_nodes);
	VEC_FREE(&config->partitions);
	json_decref(config->features);
	free(config);
}

int config_find_partition(const struct config *config, const char *name)
{
	VEC_EACH(partition, &config->partitions)
		if (name && strcasecmp(partition->name, name) == 0)
			return (int)(partition - config->partitions.items);
	return -1;
}

static struct partition *partition_named(struct config *config, const char *name, int line)
{
	if (config_find_partition(config, name) < 0)
		VEC_PUSH(&config->partitions, (struct partition){ .name = xstrdup(name), .line = line });
	return &config->partitions.items[config_find_partition(config, name)];
}

/* Hands inih one line at a time, whatever ends it, so that errors know their line. */
static char *next_line(char *line, int size, void *arg)
{
	struct parser *p = arg;
	if (!p->rest.len || p->failed)
		return NULL;
	size_t len = 0;
	while (len < p->rest.len && p->rest.data[len] != '\n' && p->rest.data[len] != '\r')
		len++;
	p->line++;
	if (len + 3 > (size_t)size || memchr(p->rest.data, '\0', len)) {
		err_format(&p->err, "expected UTF-8 text in lines of at most %d bytes", LINE_LENGTH_MAX);
		p->failed = true;
		return NULL;
	}
	char *to = line;
	for (size_t i = 0; i < len; i++) {
		/* A no-break space comes with text pasted from a web page. */
		bool no_break = i + 1 < len && memcmp(p->rest.data + i, "\xc2\xa0", 2) == 0;
		*to++ = no_break ? ' ' : p->rest.data[i];
		i += no_break;
	}
	*to = '\0';
	bool crlf = len + 1 < p->rest.len && memcmp(p->rest.data + len, "\r\n", 2) == 0;
	len += (len < p->rest.len) + crlf;
	p->rest = (struct span){ p->rest.data + len, p->rest.len - len };
	return line;
}

static int refuse_key(const char *section, const char *name, struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	for (const struct key *key = config_keys; key->name; key++) {
		if (streq(key->name, name))
			return err_set(err, -EINVAL, "'%s' belongs in the section [%s]", name, key->section);
		if (streq(key->section, section))
			buf_printf(&known, "%s%s", known.len ? ", " : "", key->name);
	}
	if (known.len)
		return err_set(err, -EINVAL, "unknown key '%s' in [%s]; expected one of %s", name, section,
			       known.data);
	return err_set(
		err, -EINVAL,
		"unknown section [%s]; expected headnode, network, nodes, classes, jobs, priority, partition "
		"NAME or node NAME",
		section);
}

static int set_features(struct config *config, const struct key *key, const char *nodes, const char *value,
			struct err *err)
{
	AUTO(freep) char *features = NULL;
	int r = key->parse(value, &features, err);
	if (r < 0)
		return r;
	if (!host_label_valid(nodes, strlen(nodes)))
		return err_set(err, -EINVAL, "expected one host name after [node, not '%s'", nodes);
	js_set_text(config->features, nodes, features);
	return 0;
}

static char *lower(char *s)
{
	for (char *c = s; *c; c++)
		*c = tolower((unsigned char)*c);
	return s;
}

static int set_key(struct parser *p, const char *section, const char *subject, const char *name,
		   const char *value)
{
	const struct key *key = config_keys;
	while (key->name && !(streq(key->section, section) && streq(key->name, name)))
		key++;
	if (!key->name)
		return refuse_key(section, name, &p->err);
	bool named = streq(section, "partition") || streq(section, "node");
	if (named != (*subject != '\0'))
		return err_set(&p->err, -EINVAL, "expected the section to be written [%s%s]", section,
			       named ? " NAME" : "");

	AUTO(freep) char *place = lower(xasprintf("%s%s %s", section, subject, name));
	if (js_int(p->seen, place))
		return err_set(&p->err, -EINVAL, "%s is already set on line %d", name,
			       (int)js_int(p->seen, place));
	js_set_int(p->seen, place, p->line);

	int r = 0;
	AUTO(freep) char *checked = NULL;
	if (streq(section, "node"))
		r = set_features(p->config, key, subject, value, &p->err);
	else if (streq(section, "priority"))
		r = sched_policy_set(&p->config->policy, name, value, &p->err);
	else if (!named)
		r = key->parse(value, (char *)p->config + key->offset, &p->err);
	else if (parse_word(subject, &checked, &p->err) < 0)
		return err_prefix(&p->err, -EINVAL, "the partition's name");
	else
		r = key->parse(value, (char *)partition_named(p->config, subject, p->line) + key->offset,
			       &p->err);
	return r < 0 ? err_prefix(&p->err, r, "%s", name) : 0;
}

static char *fold(char *s)
{
	for (char *c = s; *c; c++)
		*c = *c == '-' ? '_' : *c;
	return lower(s);
}

static char *unquote(char *s)
{
	size_t len = strlen(s);
	if (len < 2 || strchr(s + 1, s[0]) != s + len - 1 || (s[0] != '"' && s[0] != '\''))
		return s;
	s[len - 1] = '\0';
	return s + 1;
}

static int on_key(void *arg, const char *raw_section, const char *raw_name, const char *raw_value)
{
	struct parser *p = arg;
	if (strlen(raw_section) > HEADING_LENGTH_MAX) {
		err_format(&p->err, "expected a section heading of at most %d characters above this line",
			   HEADING_LENGTH_MAX);
		p->failed = true;
		return false;
	}
	AUTO(freep) char *heading = xstrdup(raw_section);
	AUTO(freep) char *name = xstrdup(raw_name);
	AUTO(freep) char *value = xstrdup(raw_value);
	char *rest = text_trim(heading), *section = fold(strsep(&rest, " \t"));
	p->failed = set_key(p, section, rest ? unquote(text_trim(rest)) : "", fold(name), unquote(value)) < 0;
	return !p->failed;
}

/* Blames the line that set @place, if one did. */
#define REFUSE(p, place, ...) ((p)->line = js_int((p)->seen, place), err_set(&(p)->err, -EINVAL, __VA_ARGS__))

static int check_network(struct parser *p)
{
	struct config *c = p->config;
	struct address_range hosts = { c->subnet.base + 1,
				       (c->subnet.base | ~prefix_mask(c->subnet.prefix)) - 1 };
	struct address_text first = format_address(hosts.first), last = format_address(hosts.last);
	if (!c->addresses.first)
		c->addresses = hosts;
	if (!range_has(hosts, c->pool.first) || !range_has(hosts, c->pool.last))
		return REFUSE(p, "network pool", "pool: expected a range within the subnet, %s-%s", first.s,
			      last.s);
	if (!range_has(hosts, c->addresses.first) || !range_has(hosts, c->addresses.last))
		return REFUSE(p, "network addresses", "addresses: expected a range within the subnet, %s-%s",
			      first.s, last.s);
	if (range_has(c->pool, c->addresses.first) && range_has(c->pool, c->addresses.last))
		return REFUSE(p, "network pool",
			      "pool: expected it to leave some addresses for enrolled nodes");
	if (c->gateway && !range_has(hosts, c->gateway))
		return REFUSE(p, "network gateway", "gateway: expected an address within the subnet");
	if (c->http_port == c->agent_port)
		return REFUSE(p, "network agent_port", "expected http_port and agent_port to differ");
	return 0;
}

static void add_built_in(struct config *config, const char *name, unsigned classes)
{
	struct partition *partition = partition_named(config, name, 0);
	if (!partition->members && !partition->rule)
		partition->classes = classes;
}

static int check_partitions(struct parser *p)
{
	struct config *c = p->config;
	if (c->class_partitions) {
		add_built_in(c, "batch", ~(1u << CLASS_STORAGE));
		for (int i = 0; i < CLASS_COUNT; i++)
			add_built_in(c, class_names[i], 1u << i);
	}
	VEC_EACH(partition, &c->partitions) {
		p->line = partition->line;
		if (!partition->classes && !partition->members && !partition->rule)
			return err_set(&p->err, -EINVAL,
				       "expected a line 'nodes = ...' or 'rule = ...' in [partition %s]",
				       partition->name);
		if (!partition->max_time_s)
			partition->max_time_s = TIME_UNLIMITED;
		if (!partition->default_time_s)
			partition->default_time_s = partition->max_time_s;
		if ((uint64_t)partition->default_time_s > (uint64_t)partition->max_time_s)
			return err_set(&p->err, -EINVAL,
				       "expected the default_time of %s to be within its max_time",
				       partition->name);
	}
	if (c->partitions.count > SCHED_PARTITIONS_MAX)
		return REFUSE(p, "", "expected at most %d partitions, built-in ones included",
			      SCHED_PARTITIONS_MAX);
	if (config_find_partition(c, c->default_partition) < 0)
		return REFUSE(p, "jobs default_partition", "default_partition: there is no partition '%s'",
			      c->default_partition);
	return 0;
}

static int check_classes(struct parser *p)
{
	const char *name;
	json_t *listed;
	for (int i = 0; i < CLASS_COUNT; i++)
		json_object_foreach(p->config->class_nodes[i], name, listed)
			for (int other = 0; other < i; other++) {
				AUTO(freep) char *place = xasprintf("classes %s_nodes", class_names[i]);
				if (js_bool(p->config->class_nodes[other], name))
					return REFUSE(
						p, place,
						"%s is in %s_nodes too; expected one class for each node",
						name, class_names[other]);
			}
	return 0;
}

static int read_all(struct parser *p)
{
	for (const struct key *key = config_keys; key->name; key++)
		if (key->fallback)
			key->parse(key->fallback, (char *)p->config + key->offset, NULL);

	static char comment_prefixes[] = ";#";
	ini_allow_multiline = false;
	ini_stop_on_first_error = true;
	ini_max_line = LINE_LENGTH_MAX + 3;
	ini_inline_comment_prefixes = comment_prefixes;
	int bad_line = ini_parse_stream(next_line, p, on_key, p);
	if (p->failed)
		return -EINVAL;
	if (bad_line)
		return err_set(&p->err, -EINVAL, "expected 'key = value', '[section]' or a comment");

	for (const struct key *key = config_keys; key->name; key++) {
		AUTO(freep) char *place = xasprintf("%s %s", key->section, key->name);
		if (key->required && !js_int(p->seen, place))
			return REFUSE(p, place, "expected a line '%s = ...' in [%s]", key->name,
				      key->section);
	}
	int r = check_network(p);
	r = r < 0 ? r : check_classes(p);
	return r < 0 ? r : check_partitions(p);
}

int config_parse(const char *file_name, struct span text, struct config **ret_config, struct err *err)
{
	AUTO(config_freep) struct config *config = xcalloc(1, sizeof(*config));
	AUTO_JSON *seen = json_object();
	config->features = json_object();
	config->policy = sched_default_policy;
	struct parser p = { .config = config, .rest = text, .seen = seen };
	int r = read_all(&p);
	if (r < 0 && p.line)
		return err_set(err, r, "%s:%d: %s", file_name, p.line, p.err.text);
	if (r < 0)
		return err_set(err, r, "%s: %s", file_name, p.err.text);
	*ret_config = TAKE(config);
	return 0;
}
