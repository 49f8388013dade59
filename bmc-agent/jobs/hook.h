/* hook.h - runs the site's prolog or epilog. */
#pragma once

#include "lib/json.h"

/*
 * Runs the program at @path as root, with nothing but @variables and a PATH in its environment. After
 * @timeout_s its process group is killed. Returns {"output", "failure"}; @name is for that sentence.
 */
json_t *hook_run(const char *name, const char *path, json_t *variables, int64_t timeout_s);
