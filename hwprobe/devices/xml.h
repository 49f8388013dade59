/* xml.h - an XML document that is a list of records, flattened so that a value is one look-up away. */
#pragma once

#include "lib/err.h"
#include "lib/json.h"

/*
 * Reads up to the end of the outermost element. Each child of it that is called @record becomes an object in
 * the array under that name. It maps paths such as "pci/pci_bus_id" to their text, and "@id" to that
 * attribute. All other text is in the result under its path. Returns NULL with @err set if @text is not well
 * formed.
 */
json_t *xml_records(const char *text, const char *record, struct err *err);
