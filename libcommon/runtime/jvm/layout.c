// SPDX-License-Identifier: MIT
/* Reads vmStructs from the process, because HotSpot fills parts of them in as it starts. */
#include "runtime/jvm/layout.h"

#include <stdio.h>

#define ENTRIES_MAX 4096
#define TEXT_SIZE 48

/* The tables' entries are the same in every release that is supported. */
struct field_entry {
	u64 class, name, type;
	s32 is_static;
	u64 offset, address;
};

struct type_entry {
	u64 name, superclass;
	s32 flags[3];
	u64 size;
};

#define MEMBER(field) offsetof(struct jvm_layout, field)

/* Each is needed from release @first to release @last. A name without "::" is that of a class. */
static const struct wanted {
	size_t member;
	const char *name;
	u32 first, last; /* 0 for no limit */
} wanted[] = {
	{ MEMBER(version), "Abstract_VM_Version::_vm_major_version" },
	{ MEMBER(heaps), "CodeCache::_heaps" },
	{ MEMBER(call_stub_return), "StubRoutines::_call_stub_return_address" },
	{ MEMBER(array_length), "GenericGrowableArray::_len" },
	{ MEMBER(array_length), "GrowableArrayBase::_len" },
	{ MEMBER(array_data), "GrowableArray<int>::_data" },
	{ MEMBER(heap_memory), "CodeHeap::_memory" },
	{ MEMBER(heap_segment_map), "CodeHeap::_segmap" },
	{ MEMBER(heap_segment_shift), "CodeHeap::_log2_segment_size" },
	{ MEMBER(space_start), "VirtualSpace::_low_boundary" },
	{ MEMBER(space_end), "VirtualSpace::_high_boundary" },
	{ MEMBER(block), "HeapBlock" },
	{ MEMBER(block_used), "HeapBlock::Header::_used" },
	{ MEMBER(blob_name), "CodeBlob::_name" },
	{ MEMBER(blob_size), "CodeBlob::_size" },
	{ MEMBER(blob_frame_words), "CodeBlob::_frame_size" },
	{ MEMBER(blob_frame_complete), "CodeBlob::_frame_complete_offset" },
	{ MEMBER(compile_id), "nmethod::_compile_id" },
	{ MEMBER(compiled_method), "CompiledMethod::_method" },
	{ MEMBER(compiled_method), "nmethod::_method" },
	{ MEMBER(stubs), "nmethod::_stub_offset" },
	{ MEMBER(original_pc), "nmethod::_orig_pc_offset" },
	{ MEMBER(pc_table), "nmethod::_scopes_pcs_offset" },
	{ MEMBER(pc_table_end), "nmethod::_dependencies_offset", .last = 22 },
	{ MEMBER(scopes), "CompiledMethod::_scopes_data_begin" },
	{ MEMBER(scopes), "nmethod::_scopes_data_offset" },
	{ MEMBER(metadata), "nmethod::_metadata_offset", .last = 24 },
	{ MEMBER(metadata), "CodeBlob::_relocation_size", .first = 25 },
	{ MEMBER(code), "CodeBlob::_code_begin" },
	{ MEMBER(code), "CodeBlob::_code_offset" },
	{ MEMBER(deopt_handler), "CompiledMethod::_deopt_handler_begin" },
	{ MEMBER(deopt_handler), "nmethod::_deopt_handler_offset" },
	{ MEMBER(deopt_handle_handler), "CompiledMethod::_deopt_mh_handler_begin" },
	{ MEMBER(deopt_handle_handler), "nmethod::_deopt_mh_handler_offset" },
	{ MEMBER(immutable_data), "nmethod::_immutable_data", .first = 23 },
	{ MEMBER(blob_data), "CodeBlob::_data_offset", 23, 24 },
	{ MEMBER(mutable_data), "CodeBlob::_mutable_data", .first = 25 },
	{ MEMBER(pc_entry), "PcDesc" },
	{ MEMBER(pc_offset), "PcDesc::_pc_offset" },
	{ MEMBER(pc_scope), "PcDesc::_scope_decode_offset" },
	{ MEMBER(method_body), "Method::_constMethod" },
	{ MEMBER(body), "ConstMethod" },
	{ MEMBER(body_pool), "ConstMethod::_constants" },
	{ MEMBER(body_flags), "ConstMethod::_flags" },
	{ MEMBER(body_flags), "ConstMethod::_flags._flags" },
	{ MEMBER(body_code_size), "ConstMethod::_code_size" },
	{ MEMBER(body_name), "ConstMethod::_name_index" },
	{ MEMBER(pool), "ConstantPool" },
	{ MEMBER(pool_class), "ConstantPool::_pool_holder" },
	{ MEMBER(pool_source), "ConstantPool::_source_file_name_index", .first = 15 },
	{ MEMBER(class_source), "InstanceKlass::_source_file_name_index", .last = 14 },
	{ MEMBER(class_name), "Klass::_name" },
	{ MEMBER(symbol_length), "Symbol::_length" },
	{ MEMBER(symbol_text), "Symbol::_body" },
};

static struct jvm_field *member_of(struct jvm_layout *layout, const struct wanted *row)
{
	return (struct jvm_field *)((char *)layout + row->member);
}

/* Empty if it cannot be read. */
static const char *read_text(const struct memory *memory, u64 address, char text[TEXT_SIZE])
{
	text[memory_read(memory, address, text, TEXT_SIZE) ? TEXT_SIZE - 1 : 0] = '\0';
	return text;
}

static u64 size_of_type(const char *type)
{
	if (strchr(type, '*') || streq(type, "address"))
		return sizeof(u64);
	if (streq(type, "u2") || strstr(type, "short") || strstr(type, "int16_t"))
		return sizeof(u16);
	return streq(type, "bool") ? sizeof(u8) : sizeof(u32);
}

static void take_field(struct jvm_layout *layout, const struct memory *memory,
		       const struct field_entry *entry)
{
	char class[TEXT_SIZE], text[TEXT_SIZE], name[2 * TEXT_SIZE + 2];

	snprintf(name, sizeof(name), "%s::%s", read_text(memory, entry->class, class),
		 read_text(memory, entry->name, text));
	array_for_each(row, wanted) {
		if (streq(row->name, name))
			*member_of(layout, row) = (struct jvm_field){
				entry->is_static ? entry->address : entry->offset,
				size_of_type(read_text(memory, entry->type, text))
			};
	}
}

static void take_type(struct jvm_layout *layout, const struct memory *memory,
		      const struct type_entry *entry)
{
	char name[TEXT_SIZE];

	read_text(memory, entry->name, name);
	array_for_each(row, wanted) {
		if (streq(row->name, name))
			*member_of(layout, row) = (struct jvm_field){ entry->size, sizeof(u64) };
	}
}

int jvm_layout_read(struct jvm_layout *layout, const struct memory *memory,
		    const struct jvm_tables *tables)
{
	u64 fields = memory_word(memory, tables->fields),
	    types = memory_word(memory, tables->types);
	struct field_entry field;
	struct type_entry type;

	*layout = (struct jvm_layout){};
	for (size_t i = 0; i < ENTRIES_MAX; i++) {
		if (!memory_read(memory, fields + i * sizeof(field), &field, sizeof(field)))
			return -EAGAIN;
		if (!field.class)
			break;
		take_field(layout, memory, &field);
	}
	for (size_t i = 0; i < ENTRIES_MAX; i++) {
		if (!memory_read(memory, types + i * sizeof(type), &type, sizeof(type)))
			return -EAGAIN;
		if (!type.name)
			break;
		take_type(layout, memory, &type);
	}
	if (!memory_read(memory, layout->version.offset, &layout->release, sizeof(u32)) ||
	    layout->release < JVM_RELEASE_OLDEST || layout->release > JVM_RELEASE_NEWEST)
		return -ENOTSUP;
	array_for_each(row, wanted) {
		if (!member_of(layout, row)->size && layout->release >= row->first &&
		    (!row->last || layout->release <= row->last))
			return -ENOTSUP;
	}
	return layout->pc_entry.offset ? 0 : -ENOTSUP;
}
