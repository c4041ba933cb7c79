// SPDX-License-Identifier: MIT
/* Has the kernel name one of its addresses. User space runs this directly. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "bpf/stack/ksym.h"

char LICENSE[] SEC("license") = "Dual MIT/GPL";

SEC("syscall")
int name_address(struct ksym *symbol)
{
	static const char format[] = "%ps";
	struct ksym copy = { symbol->address }; /* a helper cannot write to the context */

	bpf_snprintf(copy.name, sizeof(copy.name), format, &copy.address, sizeof(copy.address));
	*symbol = copy;
	return 0;
}
