// SPDX-License-Identifier: MIT
#include "conversation.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	converse(&http1_protocol, data, size);
	return 0;
}
