/* console-log.h - "drover console NODES --log". */
#pragma once

#include "cli/admin/admin.h"

verb_fn console_print_log;
