#include "cli/admin/admin.h"

const struct command sensor_commands[] = { { 0 } };
