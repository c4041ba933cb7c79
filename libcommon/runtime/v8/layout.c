// SPDX-License-Identifier: MIT
/* Reads V8's layout constants from a file's symbols. */
#include "runtime/v8/layout.h"

#include "probe/symbols.h"

#define PREFIX "v8dbg_"
#define CONSTANT(field, name)                           \
	{                                               \
		name, offsetof(struct v8_layout, field) \
	}

/* Matched by prefix, since the C++ type at the end changes between releases. */
static const struct constant {
	const char *name;
	size_t offset;
} constants[] = {
	CONSTANT(function_shared, "class_JSFunction__shared__"),
	CONSTANT(shared_name, "class_SharedFunctionInfo__name_or_scope_info__"),
	CONSTANT(shared_script, "class_SharedFunctionInfo__script_"),
	CONSTANT(script_name, "class_Script__name__"),
	CONSTANT(map_type, "class_Map__instance_type__"),
	CONSTANT(string_length, "class_String__length__"),
	CONSTANT(string_chars, "class_SeqOneByteString__chars__"),
	CONSTANT(cons_first, "class_ConsString__first__"),
	CONSTANT(cons_second, "class_ConsString__second__"),
	CONSTANT(thin_actual, "class_ThinString__actual__"),
	CONSTANT(external_resource, "class_ExternalString__resource__"),
	CONSTANT(scope_locals, "scopeinfo_idx_ncontextlocals"),
	CONSTANT(shared_type, "type_SharedFunctionInfo__"),
	CONSTANT(scope_type, "type_ScopeInfo__"),
	CONSTANT(script_type, "type_Script__"),
	CONSTANT(first_nonstring_type, "FirstNonstringType"),
	CONSTANT(representation_mask, "StringRepresentationMask"),
	CONSTANT(cons_tag, "ConsStringTag"),
	CONSTANT(thin_tag, "ThinStringTag"),
	CONSTANT(sliced_tag, "SlicedStringTag"),
	CONSTANT(external_tag, "ExternalStringTag"),
	CONSTANT(one_byte_tag, "OneByteStringTag"),
};

#define ALL_FOUND ((1U << ARRAY_SIZE(constants)) - 1)

struct search {
	const struct binary *binary;
	struct v8_layout layout;
	u32 found;
};

static int take_constant(const struct symbol *symbol, void *data)
{
	struct search *search = data;

	for (size_t i = 0; starts_with(symbol->name, PREFIX) && i < ARRAY_SIZE(constants); i++) {
		if (starts_with(symbol->name + strlen(PREFIX), constants[i].name) &&
		    binary_read(search->binary, symbol->address,
				(char *)&search->layout + constants[i].offset, sizeof(s32)))
			search->found |= 1U << i;
	}
	return search->found == ALL_FOUND;
}

static void read_constants(void *data, void *binary)
{
	struct search *search = data;

	search->binary = binary;
	symbols_mentioning(binary, PREFIX, take_constant, search);
	binary_forget(binary);
	if (search->found && search->found != ALL_FOUND)
		log_warn_once(
			"%s has a V8 whose layout is not known; JavaScript frames get no names",
			search->binary->path);
}

const struct v8_layout *v8_layout_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct search), read_constants };
	const struct search *search = attachment_get(&binary->attachments, &type, binary);

	return search && search->found == ALL_FOUND ? &search->layout : NULL;
}
