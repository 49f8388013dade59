/* sacctmgr add, modify, delete and load. */
#include <poll.h>

#include "cli/slurm/accounts/sacctmgr.h"
#include "lib/file.h"
#include "lib/text.h"

#define DECIDE_S 30
#define FILE_BYTES_MAX ((size_t)8 << 20)

static const char *const verbs[] = { "add", "modify", "delete" };
static const char *const kinds[] = { "account", "user", "qos" };

static int send_changes(const json_t *changes, bool test_only, json_t **ret_changed, struct err *err)
{
	json_t *header = js_pack("{s:b}", "test_only", test_only);
	client_add_request_id(header);
	struct call call = { .request = msg_call(MSG_REQUEST, "account.change", header) };
	AUTO(msg_free) struct msg reply = { 0 };
	js_dump(changes, &call.request.payload);
	int r = client_call(call, &reply, err);
	if (r >= 0 && ret_changed)
		*ret_changed = json_loadb(reply.payload.data, reply.payload.len, 0, NULL);
	return r;
}

static void print_item(enum verb verb, const json_t *item)
{
	const char *kind = js_str(item, "kind"), *name = js_str_or_empty(item, "name"),
		   *parent = js_str_or_empty(item, "parent");
	if (streq(kind, "member") && verb == VERB_ADD)
		printf("  U = %-9s A = %-10s C = %-10s\n", name, parent, cluster_name());
	else if (streq(kind, "member"))
		printf("  C = %-10s A = %-*s U = %-9s\n", cluster_name(), verb == VERB_DELETE ? 10 : 20,
		       parent, name);
	else if (streq(kind, "account") && verb == VERB_MODIFY)
		printf("  C = %-10s A = %s%s%s\n", cluster_name(), name, *parent ? " of " : "", parent);
	else
		printf("  %s\n", name);
}

/* A deletion also touches what named the thing that goes, which is not worth a line. */
static void print_kind(enum verb verb, const json_t *changed, const char *kind, const char *heading)
{
	const json_t *item;
	size_t i;
	json_array_foreach(changed, i, item) {
		if (!streq(js_str(item, "kind"), kind) || js_bool(item, "deleted") != (verb == VERB_DELETE))
			continue;
		if (heading)
			puts(TAKE(heading));
		print_item(verb, item);
	}
}

static void print_changed(const struct command *command, const json_t *changed)
{
	/* For QOS, accounts, users and users' associations. */
	static const char *const headings[][4] = {
		[VERB_ADD] = { " Adding QOS(s)", " Adding Account(s)", " Adding User(s)", " Associations =" },
		[VERB_MODIFY] = { " Modified qos...", " Modified account associations...",
				  " Modified users...", " Modified user associations..." },
		[VERB_DELETE] = { " Deleting QOS(s)...", " Deleting accounts...", " Deleting users...",
				  " Deleting user associations..." },
		[VERB_LOAD] = { " QOS", " Accounts", " Users", " Associations" },
	};
	static const char *const order[] = { "qos", "account", "user", "member" };
	for (size_t i = 0; i < ARRAY_SIZE(order); i++)
		print_kind(command->verb, changed, order[i], headings[command->verb][i]);
	for (size_t i = 0; command->verb == VERB_ADD && i < json_array_size(command->set); i++) {
		const json_t *pair = json_array_get(command->set, i);
		printf("%s  %-13s = %s\n", i ? "" : " Settings\n", string_at(pair, 0), string_at(pair, 1));
	}
}

static bool confirmed(void)
{
	AUTO(freep) char *answer = NULL;
	size_t room = 0;
	printf("Would you like to commit changes? (You have %d seconds to decide)\n(N/y): ", DECIDE_S);
	fflush(stdout);
	bool late = isatty(STDIN_FILENO) &&
		    poll(&(struct pollfd){ STDIN_FILENO, .events = POLLIN }, 1, DECIDE_S * 1000) <= 0;
	bool yes = !late && getline(&answer, &room, stdin) > 0 && (*answer == 'y' || *answer == 'Y');
	if (late || !isatty(STDIN_FILENO))
		putchar('\n');
	return yes;
}

static int carry_out(const struct sacctmgr *sacctmgr, const struct command *command, const json_t *changes,
		     struct err *err)
{
	static const char *const nothing[] = { [VERB_ADD] = " Nothing new added.",
					       [VERB_MODIFY] = " Nothing modified",
					       [VERB_DELETE] = " Nothing deleted",
					       [VERB_LOAD] = " Nothing new added." };
	AUTO_JSON *changed = NULL;
	int r = send_changes(changes, !sacctmgr->immediate, &changed, err);
	/* Scripts take "Nothing new added" to mean that it is there already. */
	if (r < 0 && (command->verb == VERB_ADD || command->verb == VERB_LOAD))
		return r;
	if (!json_array_size(changed)) {
		if (r >= 0 || r == -ENOENT)
			puts(nothing[command->verb]);
		return r < 0 ? r : 1;
	}
	if (!sacctmgr->quiet || !sacctmgr->immediate)
		print_changed(command, changed);
	if (sacctmgr->immediate)
		return 0;
	if (confirmed())
		return send_changes(changes, false, NULL, err);
	puts(" Changes Discarded");
	return 0;
}

/* Jobs know their user by name, so a uid is turned into that. Gives those whom this machine does not know. */
static json_t *look_up_users(const struct command *command)
{
	json_t *strangers = json_array();
	for (size_t i = 0; i < json_array_size(command->names); i++) {
		const char *given = string_at(command->names, i);
		AUTO(freep) char *name = passwd_name(given);
		if (name) {
			json_array_set_new(command->names, i, js_text(name));
		} else if (given[strspn(given, "0123456789")]) {
			json_array_append_new(strangers, js_text(given));
			if (command->verb == VERB_ADD)
				fprintf(stderr, " There is no uid for user '%s' yet\n", given);
		}
	}
	return strangers;
}

/* Slurm takes the default account as the one to add a user to, if no other is named. */
static void imply_account(struct command *command)
{
	for (size_t i = 0; i < json_array_size(command->set) && !json_array_size(command->accounts); i++) {
		const json_t *pair = json_array_get(command->set, i);
		const char *key = string_at(pair, 0);
		if (strlen(key) > strlen("Default") && strncasecmp(key, "DefaultAccount", strlen(key)) == 0)
			json_array_append(command->accounts, json_array_get(pair, 1));
	}
}

/* The cluster's settings are root's. */
static int change_cluster(struct command *command, struct err *err)
{
	if (command->verb == VERB_DELETE)
		return err_set(err, -ENOTSUP, "the cluster cannot be deleted");
	if (command->verb == VERB_ADD && !json_array_size(command->set)) {
		if (!*cluster_name())
			return client_ask("cluster.ping", NULL, NULL, err);
		printf(" This cluster %s already exists.  Not adding.\n", cluster_name());
		return 0;
	}
	command->verb = VERB_MODIFY;
	command->entity = ENTITY_ACCOUNT;
	json_array_append_new(command->names, json_string(ROOT_ACCOUNT));
	return 1;
}

static int read_conditions(struct command *command, struct err *err)
{
	for (size_t i = 0; i < json_array_size(command->where); i++) {
		const json_t *pair = json_array_get(command->where, i);
		if (command->entity != ENTITY_ACCOUNT || strcasecmp(string_at(pair, 0), "parent") != 0)
			return err_set(err, -EINVAL, "Unknown condition: %.60s=%.100s%s", string_at(pair, 0),
				       string_at(pair, 1),
				       command->verb == VERB_MODIFY ? "; use keyword 'set' to modify a value"
								    : "");
		json_array_append(command->accounts, json_array_get(pair, 1));
	}
	return 0;
}

int change(const struct sacctmgr *sacctmgr, struct command *command, struct err *err)
{
	int r = command->entity == ENTITY_CLUSTER ? change_cluster(command, err) : 1;
	if (r <= 0)
		return r;
	r = read_conditions(command, err);
	if (r < 0)
		return r;
	if (command->verb > VERB_DELETE || command->entity > ENTITY_QOS)
		return err_set(err, -EINVAL, "only an account, a user or a QOS can be changed");
	bool of_users = command->entity == ENTITY_USER;
	if (of_users && command->verb == VERB_ADD)
		imply_account(command);
	json_t *strangers = of_users ? look_up_users(command) : json_array();
	AUTO_JSON *changes = js_pack("[{s:s, s:s, s:O, s:O, s:O, s:o, s:b}]", "verb", verbs[command->verb],
				     "kind", kinds[command->entity], "names", command->names, "accounts",
				     command->accounts, "set", command->set, "strangers", strangers, "all",
				     command->verb == VERB_MODIFY && json_array_size(command->clusters));
	return carry_out(sacctmgr, command, changes, err);
}

int load(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err)
{
	AUTO(buf_free) struct buf text = { 0 };
	AUTO_JSON *changes = json_array();
	AUTO(freep) char *cluster = NULL;
	const char *path = command->file.data;
	if (!command->file.len)
		return err_set(err, -EINVAL, "No filename given, specify one with file=FILE");
	int r = file_read(AT_FDCWD, path, FILE_BYTES_MAX, &text, err);
	if (r < 0)
		return r;
	r = flat_file_read(&text, changes, &cluster, err);
	if (r >= 0 && cluster && strcasecmp(cluster, cluster_name()) != 0 && !sacctmgr->quiet) {
		AUTO(freep) char *name = text_printable(cluster, strlen(cluster));
		printf(" The file is of cluster %s, and goes into cluster %s\n", name, cluster_name());
	}
	r = r < 0 ? r : carry_out(sacctmgr, command, changes, err);
	return r < 0 ? err_prefix(err, r, "%.200s", path) : r;
}
