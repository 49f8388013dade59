/* console.h - the core's side of serial consoles. */
#pragma once

#include "headnode/bmc/queue.h"

method_fn method_console_attach, method_console_input, method_console_log;
