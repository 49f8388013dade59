/*
 * A GPU's type. It must not change when a node moves from the initramfs, which has neither pci.ids nor a
 * vendor's tool, to its installed system. So the cards that clusters buy are known by id, and the rest get a
 * word that pci.ids and the tools mostly agree on.
 */
#include <ctype.h>

#include "hwprobe/devices/gpu.h"
#include "lib/text.h"

static const struct {
	const char *type, *vendor, *devices;
} known[] = {
	{ "k20", "10de:", "101f,1022,1026,1028" },
	{ "k20x", "10de:", "101e,1020,1021" },
	{ "k40", "10de:", "1023,1024,1027,1029,102a,102e" },
	{ "k80", "10de:", "102d" },
	{ "m10", "10de:", "13bd" },
	{ "m40", "10de:", "17fd" },
	{ "m60", "10de:", "13f2" },
	{ "p4", "10de:", "1bb3" },
	{ "p40", "10de:", "1b38" },
	{ "p100", "10de:", "15f7,15f8,15f9" },
	{ "v100", "10de:", "1db1,1db2,1db3,1db4,1db5,1db6,1db7,1db8,1df5" },
	{ "v100s", "10de:", "1df6" },
	{ "t4", "10de:", "1eb8" },
	{ "a10", "10de:", "2236" },
	{ "a10g", "10de:", "2237" },
	{ "a30", "10de:", "20b7" },
	{ "a40", "10de:", "2235" },
	{ "a100", "10de:", "20b0,20b1,20b2,20b3,20b5,20f0,20f1,20f2" },
	{ "a800", "10de:", "20f3,20f5,20f6" },
	{ "a4000", "10de:", "24b0" },
	{ "a5000", "10de:", "2231" },
	{ "a6000", "10de:", "2230" },
	{ "l4", "10de:", "27b8" },
	{ "l20", "10de:", "26b7,26ba" },
	{ "l40", "10de:", "26b5" },
	{ "l40s", "10de:", "26b9" },
	{ "h20", "10de:", "2329,232c" },
	{ "h100", "10de:", "2313,2321,2330,2331,2336,2337,2338,2339,233d" },
	{ "h200", "10de:", "2335,233b" },
	{ "h800", "10de:", "2322,2324,233a" },
	{ "gh200", "10de:", "2342,2348" },
	{ "b200", "10de:", "2901,2909" },
	{ "gb200", "10de:", "2941" },
	{ "rtx3080", "10de:", "2206,220a,2216" },
	{ "rtx3090", "10de:", "2204" },
	{ "rtx4090", "10de:", "2684" },
	{ "rtx5090", "10de:", "2b85" },
	{ "rtx4000ada", "10de:", "27b0" },
	{ "rtx6000ada", "10de:", "26b1" },
	{ "mi25", "1002:", "6860" },
	{ "mi50", "1002:", "66a1" },
	{ "mi100", "1002:", "738c,738e" },
	{ "mi210", "1002:", "740f" },
	{ "mi250", "1002:", "7408,740c" },
	{ "mi300a", "1002:", "74a0" },
	{ "mi300x", "1002:", "74a1,74a9,74b5,74bd" },
	{ "mi308x", "1002:", "74a2" },
	{ "mi325x", "1002:", "74a5,74b9" },
	{ "flex140", "8086:", "56c1" },
	{ "flex170", "8086:", "56c0" },
	{ "max1100", "8086:", "0bd9,0bda,0bdb" },
	{ "max1350", "8086:", "0bd7,0bd8" },
	{ "max1550", "8086:", "0bd5,0bd6" },
};

/* Words that belong to the number after them, and to the number before them. */
#define SERIES "rtx,gtx,gt,rx,pro,max,flex"
#define VARIANTS "ti,super,ada,xt,xtx"

static const char *type_by_id(const char *pci_id)
{
	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		const char *device = text_after(pci_id, known[i].vendor);
		if (device && text_list_has(known[i].devices, device))
			return known[i].type;
	}
	return NULL;
}

/* Lower-case words. pci.ids writes "chip [product/other product]", of which the first product counts. */
static char *product_words(const char *model)
{
	const char *bracket = strchr(model, '[');
	const char *product = bracket ? bracket + 1 : model;
	char *words = xmemdup(product, strcspn(product, "/]"));
	for (char *c = words; *c; c++)
		*c = isascii(*c) && isalnum(*c) ? tolower(*c) : ' ';
	return words;
}

static char *type_by_name(const char *model)
{
	/* A single word is a chip's name, which several products share. */
	if (!strpbrk(model, " -["))
		return NULL;
	AUTO(freep) char *words = product_words(model);
	AUTO(buf_free) struct buf type = { 0 };
	char *rest, *word = strtok_r(words, " ", &rest);
	for (; word && !strpbrk(word, "0123456789"); word = strtok_r(NULL, " ", &rest))
		if (text_list_has(SERIES, word))
			buf_add_str(&type, word);
	if (!word || (isdigit(*word) && !type.len))
		return NULL;
	if (!isdigit(*word))
		buf_free(&type);
	buf_add_str(&type, word);
	while ((word = strtok_r(NULL, " ", &rest)))
		if (text_list_has(VARIANTS, word))
			buf_add_str(&type, word);
	return buf_take(&type);
}

char *gpu_type(const char *pci_id, const char *model)
{
	const char *type = pci_id ? type_by_id(pci_id) : NULL;
	if (type)
		return xstrdup(type);
	return model ? type_by_name(model) : NULL;
}
