/* unit.h - what every cmocka program includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "lib/err.h"

#define TEST(name) static void name(UNUSED void **state)

#define assert_contains(text, part)                                                                          \
	do {                                                                                                 \
		if (!strstr((text), (part)))                                                                 \
			fail_msg("\"%s\" does not contain \"%s\"", (text), (part));                          \
	} while (0)
