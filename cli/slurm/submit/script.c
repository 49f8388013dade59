#include "cli/slurm/submit/script.h"

#include <ctype.h>

#include "lib/log.h"
#include "lib/text.h"

#define MARKER "#SBATCH"

/* A lone CR ends a line only if the first line ends so. */
static void convert_line_ends(struct buf *script)
{
	const char *first_end = script->data + strcspn(script->data, "\r\n");
	bool lone = first_end[0] == '\r' && first_end[1] != '\n';
	size_t to = 0;
	for (size_t from = 0; from < script->len; from++) {
		char c = script->data[from];
		if (c != '\r' || script->data[from + 1] != '\n')
			script->data[to++] = c == '\r' && lone ? '\n' : c;
	}
	buf_truncate(script, to);
}

int script_clean(struct buf *script, struct err *err)
{
	text_drop_bom(script);
	const char *text = buf_str(script);
	if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff"))
		return err_set(err, -EILSEQ, "the script is UTF-16; save it as UTF-8");
	size_t blank = strspn(text, " \t\r\n");
	if (blank == script->len)
		return err_set(err, -ENODATA, "Batch script is empty!");
	if (!text[strcspn(text, "\r\n")] && strlen(text) < script->len)
		return err_set(err, -EILSEQ,
			       "this is not a script in UTF-8 text; to run a program, use --wrap");
	if (text_after(text + blank, "#!"))
		buf_consume(script, blank);
	/* Line ends may be mixed, but a script that carries an archive must keep its bytes. */
	if (strlen(script->data) == script->len || script->data[strcspn(script->data, "\r\n")] == '\r')
		convert_line_ends(script);
	return 0;
}

void directives_free(struct directives *directives)
{
	VEC_EACH(word, &directives->words)
		free(*word);
	VEC_FREE(&directives->words);
}

/* Undoes what a web page or a word processor does to an option. The caller frees the result. */
static char *straighten(const char *s)
{
	static const char *const forms[][2] = {
		{ "\u00a0", " " }, { "\u201c", "\"" }, { "\u201d", "\"" },
		{ "\u2018", "'" }, { "\u2019", "'" },
	};
	struct buf out = { 0 };
	while (*s) {
		const char *rest = NULL, *plain = NULL;
		for (size_t i = 0; i < ARRAY_SIZE(forms) && !rest; i++) {
			rest = text_after(s, forms[i][0]);
			plain = forms[i][1];
		}
		bool starts_word = !out.len || isspace((unsigned char)out.data[out.len - 1]);
		if (!rest && starts_word &&
		    ((rest = text_after(s, "\u2013")) || (rest = text_after(s, "\u2014"))))
			plain = rest[0] && rest[1] && islower((unsigned char)rest[0]) &&
						islower((unsigned char)rest[1])
					? "--"
					: "-";
		buf_add(&out, rest ? plain : s, rest ? strlen(plain) : 1);
		s = rest ? rest : s + 1;
	}
	return buf_take(&out);
}

/* As in Slurm: quotes group words, and an unquoted '#' starts a comment even inside one. */
static bool split_words(const char *s, struct directives *directives)
{
	AUTO(buf_free) struct buf word = { 0 };
	for (char quote = 0;; s++) {
		if (quote && !*s)
			return false;
		if (quote ? *s == quote : *s == '"' || *s == '\'') {
			quote = quote ? 0 : *s;
			buf_add(&word, "", 0);
		} else if (quote || (*s && *s != '#' && !isspace((unsigned char)*s))) {
			buf_add(&word, s, 1);
		} else {
			if (word.data)
				VEC_PUSH(&directives->words, buf_take(&word));
			if (!*s || *s == '#')
				return true;
		}
	}
}

int directives_read(struct span script, struct directives *ret, struct err *err)
{
	AUTO(freep) char *copy = xmemdup(script.data, script.len);
	VEC_PUSH(&ret->words, xstrdup("sbatch"));
	int number = 0, first_command = 0;
	for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
		number++;
		const char *start = line + strspn(line, " \t\r"), *options = text_after(line, MARKER);
		if (!first_command && *start && *start != '#')
			first_command = number;
		if (options && first_command) {
			log_line(
				"warning: line %d is ignored, because it follows the first command (line %d)",
				number, first_command);
			break;
		}
		if (!options && !first_command && strncasecmp(start, MARKER, strlen(MARKER)) == 0)
			log_line("warning: line %d is ignored; a directive starts with " MARKER
				 ", in capitals and in column 1",
				 number);
		AUTO(freep) char *plain = options ? straighten(options) : NULL;
		if (plain && !split_words(plain, ret))
			return err_set(err, -EINVAL, "line %d: a quote is not closed", number);
	}
	VEC_PUSH(&ret->words, NULL);
	return 0;
}
