// SPDX-License-Identifier: MIT
/* process_vm_readv() neither stops the process nor needs a descriptor. */
#include "process/memory.h"

#include <sys/uio.h>

bool memory_read(const struct memory *memory, u64 address, void *to, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)address, size };

	if (memory->read)
		return memory->read(address, to, size);
	return process_vm_readv(memory->pid, &local, 1, &remote, 1, 0) == (ssize_t)size;
}
