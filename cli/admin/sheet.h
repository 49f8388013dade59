/* sheet.h - a table as a spreadsheet saves it: CSV with any usual separator, in UTF-8 or UTF-16. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

/* The key for a column with this heading, or NULL. Of two columns with one key, the higher rank counts. */
typedef const char *sheet_key_fn(const char *heading, int *ret_rank);

/*
 * Appends an object for each row below the first one that has a column for @required. It has "line", and the
 * cells that are not empty under their keys. Headings come in lower case, with only letters and digits. Cells
 * lose the spaces around them unless they are in quotes. No error quotes a cell, which may be a secret.
 */
int sheet_read(struct buf *text, sheet_key_fn *key_of, const char *required, json_t *rows, struct err *err);
