#include "hwprobe/devices/xml.h"

#include <expat.h>
#include <limits.h>

#include "lib/text.h"

#define MAX_PATH_BYTES 1024

struct reader {
	XML_Parser parser;
	const char *record;
	json_t *document, *fields; /* @fields is the document, or the record that is open */
	struct buf path, text;
	size_t depth;
	bool complete;
};

static void open_record(struct reader *reader, const char **attributes)
{
	reader->fields = json_object();
	json_array_append_new(json_object_get(reader->document, reader->record), reader->fields);
	for (; *attributes; attributes += 2) {
		AUTO(freep) char *key = xasprintf("@%s", attributes[0]);
		js_set_text(reader->fields, key, attributes[1]);
	}
}

static void on_start(void *context, const char *name, const char **attributes)
{
	struct reader *reader = context;
	buf_free(&reader->text);
	if (++reader->depth == 2 && streq(name, reader->record))
		open_record(reader, attributes);
	else if (reader->depth > 1)
		buf_printf(&reader->path, "%s%s", reader->path.len ? "/" : "", name);
	if (reader->path.len > MAX_PATH_BYTES)
		XML_StopParser(reader->parser, false);
}

static void on_text(void *context, const char *text, int len)
{
	struct reader *reader = context;
	buf_add(&reader->text, text, len);
}

static void on_end(void *context, UNUSED const char *name)
{
	struct reader *reader = context;
	if (reader->path.len) {
		const char *text = reader->text.len ? text_trim(reader->text.data) : "";
		if (*text)
			js_set_text(reader->fields, reader->path.data, text);
		const char *slash = strrchr(reader->path.data, '/');
		buf_truncate(&reader->path, slash ? slash - reader->path.data : 0);
	} else {
		reader->fields = reader->document;
	}
	buf_free(&reader->text);
	/* Warnings may follow the document. */
	reader->complete = --reader->depth == 0;
	if (reader->complete)
		XML_StopParser(reader->parser, false);
}

json_t *xml_records(const char *text, const char *record, struct err *err)
{
	AUTO_JSON *document = js_pack("{s[]}", record);
	struct reader reader = { .parser = XML_ParserCreate("UTF-8"),
				 .record = record,
				 .document = document,
				 .fields = document };
	if (!reader.parser)
		abort();
	XML_SetUserData(reader.parser, &reader);
	XML_SetElementHandler(reader.parser, on_start, on_end);
	XML_SetCharacterDataHandler(reader.parser, on_text);
	XML_Parse(reader.parser, text, (int)strnlen(text, INT_MAX), true);
	if (!reader.complete)
		err_format(err, "the XML is cut short or malformed: %s",
			   XML_ErrorString(XML_GetErrorCode(reader.parser)));
	XML_ParserFree(reader.parser);
	buf_free(&reader.path);
	buf_free(&reader.text);
	return reader.complete ? TAKE(document) : NULL;
}
