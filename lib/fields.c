#include "lib/fields.h"

#include "lib/text.h"

/* What is read back must mean the same, so only text that JSON cannot hold is altered. */
json_t *fields_exact_text(const char *s)
{
	json_t *text = json_string(s);
	return text ? text : js_text(s);
}

void fields_add(const struct field *table, const void *from, json_t *object)
{
	for (const struct field *f = table; f->key; f++) {
		const void *member = (const char *)from + f->offset;
		if (f->type == FIELD_BOOL && *(const bool *)member)
			js_set_bool(object, f->key, true);
		else if (f->type == FIELD_U32 && *(const uint32_t *)member)
			js_set_int(object, f->key, *(const uint32_t *)member);
		else if (f->type == FIELD_I64 && *(const int64_t *)member)
			js_set_int(object, f->key, *(const int64_t *)member);
		else if (f->type == FIELD_STRING && *(char *const *)member)
			json_object_set_new(object, f->key, fields_exact_text(*(char *const *)member));
		else if (f->type == FIELD_ENUM)
			js_set_text(object, f->key, f->names[*(const unsigned *)member]);
	}
}

json_t *fields_write(const struct field *table, const void *from)
{
	json_t *object = js_pack("{}");
	fields_add(table, from, object);
	return object;
}

static bool read_field(const struct field *f, const json_t *value, void *member)
{
	json_int_t number = json_integer_value(value);
	int index = text_index(f->names, f->name_count, json_string_value(value));
	if (f->type == FIELD_BOOL && json_is_boolean(value))
		*(bool *)member = json_is_true(value);
	else if (f->type == FIELD_U32 && json_is_integer(value) && number >= 0 && number <= UINT32_MAX)
		*(uint32_t *)member = number;
	else if (f->type == FIELD_I64 && json_is_integer(value))
		*(int64_t *)member = number;
	else if (f->type == FIELD_STRING && json_is_string(value))
		str_replace(member, json_string_value(value));
	else if (f->type == FIELD_ENUM && index >= 0)
		*(unsigned *)member = index;
	else
		return false;
	return true;
}

int field_read(const struct field *f, const json_t *value, void *to, struct err *err)
{
	if (value && !json_is_null(value) && !read_field(f, value, (char *)to + f->offset))
		return err_set(err, -EINVAL, "'%s' has a value of the wrong type or range", f->key);
	return 0;
}

int fields_read(const struct field *table, const json_t *object, void *to, struct err *err)
{
	int r = 0;
	for (const struct field *f = table; r >= 0 && f->key; f++)
		r = field_read(f, json_object_get(object, f->key), to, err);
	return r;
}

void fields_free(const struct field *table, void *of)
{
	for (const struct field *f = table; f->key; f++)
		if (f->type == FIELD_STRING)
			str_replace((char **)((char *)of + f->offset), NULL);
}

void fields_unshare(const struct field *table, void *copy)
{
	for (const struct field *f = table; f->key; f++) {
		char **member = (char **)((char *)copy + f->offset);
		if (f->type == FIELD_STRING && *member)
			*member = xstrdup(*member);
	}
}
