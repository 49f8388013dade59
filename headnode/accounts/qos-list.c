/* The list of QOS that an account or a member has. */
#include "headnode/accounts/tree.h"

/* The word for that QOS, with its sign if it has one. Empty if there is none. */
static struct span find(const char *list, const char *name)
{
	for (const char *word = list; word && *word;) {
		size_t len = strcspn(word, ","), sign = *word == '+' || *word == '-';
		if (len - sign == strlen(name) && strncmp(word + sign, name, len - sign) == 0)
			return (struct span){ word, len };
		word += len + (word[len] == ',');
	}
	return (struct span){ 0 };
}

char qos_list_says(const char *list, const char *name)
{
	struct span word = find(list, name);
	return (char)(!word.data ? 0 : word.len > strlen(name) ? *word.data : '=');
}

void qos_list_set(char **list, const char *name, char sign)
{
	AUTO(buf_free) struct buf next = { 0 };
	struct span old = find(*list, name);
	for (const char *word = *list; word && *word;) {
		size_t len = strcspn(word, ",");
		if (word != old.data)
			buf_printf(&next, ",%.*s", (int)len, word);
		word += len + (word[len] == ',');
	}
	if (sign)
		buf_printf(&next, ",%.*s%s", sign != '=', &sign, name);
	str_replace(list, next.len ? next.data + 1 : NULL);
}
