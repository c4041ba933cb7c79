// SPDX-License-Identifier: MIT
/* The extract of the kernel's types, against libbpf's reading of the whole. */
#include "unit.h"

#include <bpf/btf.h>

#include "net/socket.h"
#include "trace/kernel_types.h"

#include "socket.skel.h"

static struct btf *whole, *extract;

static void assert_same_layout(u32 whole_id, u32 extract_id)
{
	const struct btf_type *a = btf__type_by_id(whole, btf__resolve_type(whole, whole_id));
	const struct btf_type *b = btf__type_by_id(extract, btf__resolve_type(extract, extract_id));

	assert_int_equal(a->info, b->info);
	assert_int_equal(btf__resolve_size(whole, whole_id),
			 btf__resolve_size(extract, extract_id));
	for (int i = 0; btf_is_composite(a) && i < btf_vlen(a); i++) {
		const struct btf_member *x = &btf_members(a)[i], *y = &btf_members(b)[i];

		assert_string_equal(btf__name_by_offset(whole, x->name_off),
				    btf__name_by_offset(extract, y->name_off));
		assert_int_equal(x->offset, y->offset);
		assert_same_layout(x->type, y->type);
	}
}

TEST(has_what_the_programs_name_and_little_else)
{
	static const char *const names[] = { "tcp_sock", "sk_buff", "task_struct", "pt_regs" };
	struct kernel_types types = {};
	struct socket_bpf *bpf;

	whole = btf__load_vmlinux_btf();
	if (!whole)
		skip();
	bpf = socket_bpf__open_opts(kernel_types_open(&types));
	assert_non_null(bpf);
	assert_int_equal(kernel_types_fill(&types, bpf->obj), 0);
	extract = btf__parse(types.path, NULL);
	assert_non_null(extract);
	assert_true(btf__type_cnt(extract) < btf__type_cnt(whole) / 20);
	array_for_each(name, names) {
		int id = btf__find_by_name_kind(extract, *name, BTF_KIND_STRUCT);

		assert_true(id > 0);
		assert_same_layout(btf__find_by_name_kind(whole, *name, BTF_KIND_STRUCT), id);
	}
	btf__free(extract);
	btf__free(whole);
	socket_bpf__destroy(bpf);
	kernel_types_close(&types);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(has_what_the_programs_name_and_little_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
