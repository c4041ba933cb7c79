/* SPDX-License-Identifier: MIT */
/* Finds the SQL statements that not even --reveal may show whole. */
#pragma once

#include "util/slice.h"

/* Whether it may set or compare a password. @is_cut says that @normalised lacks the end. */
bool sql_has_password(struct slice normalised, struct slice verbatim, bool is_cut);
