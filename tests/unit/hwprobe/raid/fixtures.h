/* fixtures.h - made-up output in each tool's format. Each has a mirror whose second drive is rebuilding. */
#pragma once

#include "hwprobe/raid/raid.h"
#include "tests/unit/hwprobe/tree.h"

/* clang-format off */
#define MDSTAT \
	"Personalities : [raid1]\n" \
	"md3 : active raid1 vdb1[2] vdc1[1](F) vda1[0]\n" \
	"      2048 blocks super 1.2 [2/1] [U_]\n" \
	"      [========>............]  recovery = 41.5% (850/2048) finish=1.0min speed=20K/sec\n\n" \
	"unused devices: <none>\n"

#define STORCLI_ANSWER(data) \
	"{\"Controllers\": [{\n\t\"Command Status\": {\"Controller\": 0, \"Status\": \"Success\"},\n" \
	"\t\"Response Data\": " data "}]}\n"
#define STORCLI STORCLI_ANSWER( \
	"{\"Basics\": {\"Model\": \"Card \xff\", \"Serial Number\": \"SK71\", \"PCI Address\": \"00:3b:00:00\"},\n" \
	"\"VD LIST\": [{\"DG/VD\": \"0/0\", \"TYPE\": \"RAID1\", \"State\": \"Dgrd\", \"Cache\": \"NRWTD\", \"Size\": \"2.0 GB\"}],\n" \
	"\"PD LIST\": [{\"EID:Slt\": \"8:0\", \"State\": \"Onln\", \"DG\": 0}, {\"EID:Slt\": \"8:1\", \"State\": \"Rbld\", \"DG\": 0}],\n" \
	"\"Cachevault_Info\": [{\"State\": \"Optimal\", \"Temp\": \"27C\"}]}")
#define STORCLI_SERIAL STORCLI_ANSWER("{\"Drive /c0/e8/s1 Device attributes\": {\"SN\": \"  ZX2 \"}}")
#define STORCLI_REBUILD \
	STORCLI_ANSWER("[{\"Drive-ID\": \"/c0/e8/s1\", \"Progress%\": 41, \"Status\": \"In progress\"}]")

#define MEGACLI_END "\nExit Code: 0x00\n"
#define MEGACLI_UNITS \
	"Adapter 0 -- Virtual Drive Information:\nVirtual Drive: 0 (Target Id: 0)\n" \
	"RAID Level : Primary-1, Secondary-0, RAID Level Qualifier-0\nSize : 2.0 GB\nState : Degraded\n" \
	"Default Cache Policy: WriteBack, ReadAhead\nCurrent Cache Policy: WriteThrough, ReadAhead\n" MEGACLI_END
#define MEGACLI_DRIVES \
	"Adapter #0\nEnclosure Device ID: 8\nSlot Number: 0\nDevice Id: 4\nFirmware state: Online, Spun Up\n" \
	"Enclosure Device ID: 8\nSlot Number: 1\nDevice Id: 5\nFirmware state: Rebuild\n" \
	"Inquiry Data: ACME    DISK900         0007ZX2\n" MEGACLI_END
#define MEGACLI_REBUILD \
	"Rebuild Progress on Device at Enclosure 8, Slot 1 Completed 41% in 9 Minutes.\n" MEGACLI_END
#define MEGACLI_BATTERY(more) \
	"BBU status for Adapter: 0\nTemperature: 27 C\nBattery State: Optimal\n" more MEGACLI_END

#define TW_CLI_CONTROLLERS \
	"Ctl Model (V)Ports Drives Units NotOpt RRate VRate BBU\n---\nc2 9690SA-4I 4 2 1 1 1 1 Charging\n"
#define TW_CLI_TABLES \
	"Unit UnitType Status %RCmpl %V/I/M Stripe Size(GB) Cache AVrfy\n---\n" \
	"u0 RAID-1 REBUILDING 41%(A) - - 2.0 Ri ON\n\n" \
	"Port Status Unit Size Blocks Serial\n---\n" \
	"p0 OK u0 2.00 GB 4194304 ZX1\np1 DEGRADED u0 2.00 GB 4194304 ZX2\np2 NOT-PRESENT - - - -\n"

#define ARCCONF_END "\nCommand completed successfully.\n"
#define ARCCONF \
	"Controllers found: 1\nController information\n   Controller Model : Card\n" \
	"   Logical devices/Failed/Degraded : 1/0/1\n   Controller Battery Information\n   Status : Failed\n" \
	"Logical device information\nLogical device number 0\n   RAID level : 1\n" \
	"   Status of logical device : Degraded\n   Size : 2048 MB\n" \
	"   Write-cache mode : Enabled (write-back) when protected by battery\n" \
	"Physical Device information\n   Device #0\n      Device is a Hard drive\n      State : Rebuilding\n" \
	"      Reported Location : Enclosure 0, Slot 1\n      Serial number : ZX2\n" \
	"   Device #1\n      Device is an Enclosure\n      Model : Box\n" ARCCONF_END
#define ARCCONF_TASK \
	"Controllers found: 1\nLogical device Task:\n   Logical device : 0\n   Current operation : Rebuild\n" \
	"   Percentage complete : 41\n" ARCCONF_END

#define SSACLI \
	"Smart Array P999 in Slot 3\n   Bus Interface: PCI\n   Controller Status: OK\n   Cache Status: OK\n" \
	"   Battery/Capacitor Status: Recharging\n   Array: A\n      Status: OK\n      Logical Drive: 1\n" \
	"         Size: 2 GB\n         Fault Tolerance: 1\n         Status: Recovering, 41% complete\n" \
	"         Caching: Enabled\n         physicaldrive 1I:1:2 (port 1I:box 1:bay 2, SAS, 2 GB, Rebuilding)\n" \
	"      physicaldrive 1I:1:2\n         Status: Rebuilding\n         Serial Number: ZX2\n" \
	"   SEP (Vendor ID ACME, Model Box) 250\n      Serial Number: BOX1\n"
/* clang-format on */

/* NULL, with the reason in @err, if the @texts, which end in NULL, are refused. */
static inline json_t *try_parse(const char *kind, const char *const texts[], struct err *err)
{
	struct capture files[8];
	size_t count = 0;
	for (; texts[count]; count++)
		files[count] = (struct capture){ "saved", { texts[count], strlen(texts[count]) } };
	json_t *report = NULL;
	hwprobe_from(kind, files, count, &report, err);
	return report;
}

static inline json_t *parse(const char *kind, const char *const texts[])
{
	struct err err = { "" };
	json_t *report = try_parse(kind, texts, &err);
	if (!report)
		fail_msg("%s: %s", kind, err.text);
	return report;
}

static inline json_t *first_controller(const json_t *report)
{
	return json_array_get(json_object_get(report, "raid"), 0);
}

static inline void assert_rebuilding(const json_t *report)
{
	assert_column(first_controller(report), "units", "state", "['rebuilding']");
	assert_column(first_controller(report), "units", "level", "['1']");
	assert_column(first_controller(report), "units", "progress_percent", "[41]");
}
