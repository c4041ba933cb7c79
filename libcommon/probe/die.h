/* SPDX-License-Identifier: MIT */
/* Attributes of a DWARF debugging information entry (DIE), its own or inherited. */
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

/* NULL if it is missing. */
static inline const char *die_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static inline Dwarf_Word die_number(Dwarf_Die *die, unsigned int name, Dwarf_Word if_missing)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? if_missing :
										       number;
}

/* The mangled name of a function, or else its plain one, or NULL. */
static inline const char *die_function(Dwarf_Die *die)
{
	return die_text(die, DW_AT_linkage_name) ?: die_text(die, DW_AT_name);
}
