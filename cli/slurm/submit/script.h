/* script.h - job scripts as people save them, and their #SBATCH lines. */
#pragma once

#include "lib/buf.h"
#include "lib/err.h"

/*
 * Drops a byte-order mark and blank lines before "#!". If the first line ends in CRLF or CR, makes all such
 * ends LF; otherwise leaves every byte alone. Refuses an empty script, or one that is not UTF-8 at its start.
 */
int script_clean(struct buf *script, struct err *err);

/* The words of all #SBATCH lines, after a first one that stands for the command. Ends in NULL. */
struct directives {
	VEC(char *) words;
};

/* Warns of directives that come too late to count. */
int directives_read(struct span script, struct directives *ret, struct err *err);
void directives_free(struct directives *directives);
