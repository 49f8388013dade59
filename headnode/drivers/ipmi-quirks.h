/* ipmi-quirks.h - the bits of bmc_traits.workarounds for IPMI. They are stored, so their values never change.
 */
#pragma once

#include <ipmiconsole.h>

#include "headnode/bmc/bmc.h"

/* FreeIPMI's workarounds, under its names for them. Those that skip a check have no bit. */
enum ipmi_quirk {
	QUIRK_AUTHCAP = 1 << 0,
	QUIRK_INTEL20 = 1 << 1,
	QUIRK_SUPERMICRO20 = 1 << 2,
	QUIRK_OPENSESSPRIV = 1 << 3,
};

/* For libipmiconsole's workaround_flags. @traits must be learnt: their cipher_suite is not 0. */
static inline unsigned ipmi_console_workarounds(const struct bmc_traits *traits)
{
	uint32_t has = traits->workarounds;
	return (has & QUIRK_AUTHCAP ? IPMICONSOLE_WORKAROUND_AUTHENTICATION_CAPABILITIES : 0) |
	       (has & QUIRK_INTEL20 ? IPMICONSOLE_WORKAROUND_INTEL_2_0_SESSION : 0) |
	       (has & QUIRK_SUPERMICRO20 ? IPMICONSOLE_WORKAROUND_SUPERMICRO_2_0_SESSION : 0) |
	       (has & QUIRK_OPENSESSPRIV ? IPMICONSOLE_WORKAROUND_OPEN_SESSION_PRIVILEGE : 0);
}
