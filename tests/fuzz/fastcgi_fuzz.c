// SPDX-License-Identifier: MIT
#include "conversation.h"
#include "proto/fastcgi/fastcgi.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	converse(&fastcgi_protocol, data, size);
	return 0;
}
