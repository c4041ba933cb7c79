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

	/* The rest are for lines and inlined functions, and differ between releases. */
	CONSTANT(script_source, "class_Script__source__"),
	CONSTANT(bytecode_data, "class_BytecodeArray__data__"),
	CONSTANT(frame_bytecode, "off_fp_bytecode_array"),
	CONSTANT(frame_offset, "off_fp_bytecode_offset"),
	CONSTANT(bytecode_register, "InterpreterBytecodeArrayRegister"),
	CONSTANT(offset_register, "InterpreterBytecodeOffsetRegister"),
	CONSTANT(code_header, "class_Code__instruction_start__uintptr_t"),
	CONSTANT(stream_header, "class_InstructionStream__instruction_start__"),
	CONSTANT(code_flags, "class_Code__flags__"),
	CONSTANT(code_size, "class_Code__instruction_size__"),
	CONSTANT(baseline_kind, "CodeKindBaseline"),
	CONSTANT(code_type, "type_Code__"),
	CONSTANT(stream_type, "type_InstructionStream__"),
	CONSTANT(bytecode_type, "type_BytecodeArray__"),
	CONSTANT(wrapper_type, "type_SharedFunctionInfoWrapper__"),
	CONSTANT(byte_array_types[0], "type_ByteArray__"),
	CONSTANT(byte_array_types[1], "type_TrustedByteArray__"),
	CONSTANT(array_types[0], "type_FixedArray__"),
	CONSTANT(array_types[1], "type_WeakFixedArray__"),
	CONSTANT(array_types[2], "type_ProtectedFixedArray__"),
	CONSTANT(array_types[3], "type_TrustedFixedArray__"),
	CONSTANT(array_types[4], "type_TrustedWeakFixedArray__"),
};

#define FOR_NAMES ((1ULL << offsetof(struct v8_layout, release) / sizeof(s32)) - 1)

/* Those of Node 16, 18, 20, 22, 24 and 26. */
static const struct v8_release releases[] = {
	{ 9, 4, 16, 32, 2, 6, 7, 1 },	    { 10, 2, 16, 32, 2, 6, 7, 1 },
	{ 11, 3, 16, 32, 2, 6, 7, 1 },	    { 12, 4, 8, 24, 2, 6, 7, 1 },
	{ 13, 6, 8, 24, 3, 7, 8, 1, true }, { 14, 6, 8, 24, 3, 7, 8, 2 },
};

struct search {
	const struct binary *binary;
	struct v8_layout layout;
	u64 found;
	s32 major, minor;
};

static void take_constant(struct search *search, const struct symbol *symbol)
{
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
		if (starts_with(symbol->name + strlen(PREFIX), constants[i].name) &&
		    binary_read(search->binary, symbol->address,
				(char *)&search->layout + constants[i].offset, sizeof(s32)))
			search->found |= 1ULL << i;
	}
}

static int take_symbol(const struct symbol *symbol, void *data)
{
	struct search *search = data;
	struct v8_layout *layout = &search->layout;

	if (starts_with(symbol->name, PREFIX))
		take_constant(search, symbol);
	else if (!strcmp(symbol->name, "_ZN2v88internal7Version6major_E"))
		binary_read(search->binary, symbol->address, &search->major, sizeof(s32));
	else if (!strcmp(symbol->name, "_ZN2v88internal7Version6minor_E"))
		binary_read(search->binary, symbol->address, &search->minor, sizeof(s32));
	else if (!strcmp(symbol->name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE") &&
		 symbol->size <= sizeof(layout->bytecode_sizes) &&
		 binary_read(search->binary, symbol->address, layout->bytecode_sizes, symbol->size))
		layout->bytecode_count = (u32)symbol->size / 3;
	return 0;
}

static void read_constants(void *data, void *binary)
{
	struct search *search = data;

	search->binary = binary;
	/* Node 16 has no constants for these. */
	search->layout = (struct v8_layout){
		.script_source = 8, .bytecode_data = 54, .frame_bytecode = -32, .frame_offset = -40
	};
	symbols_mentioning(binary, PREFIX, take_symbol, search);
	binary_forget(binary);
	array_for_each(release, releases) {
		if (release->major == search->major && release->minor == search->minor)
			search->layout.release = *release;
	}
	if (search->found && (search->found & FOR_NAMES) != FOR_NAMES)
		log_warn_once(
			"%s has a V8 whose layout is not known; JavaScript frames get no names",
			search->binary->path);
	else if (search->found && !search->layout.release.major)
		log_warn_once(
			"%s has V8 %d.%d, whose compiled code is not known; JavaScript gets no lines or inlined frames",
			search->binary->path, search->major, search->minor);
}

const struct v8_layout *v8_layout_of(struct binary *binary)
{
	static const struct attachment_type type = { sizeof(struct search), read_constants };
	const struct search *search = attachment_get(&binary->attachments, &type, binary);

	return search && (search->found & FOR_NAMES) == FOR_NAMES ? &search->layout : NULL;
}
