#include "cli/admin/admin.h"

const struct command console_commands[] = { { 0 } };
