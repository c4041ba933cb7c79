// SPDX-License-Identifier: MIT
#include "util/clock.h"

#include <stdlib.h>

u64 clock_to_wall(u64 time)
{
	static u64 offset, check_at;

	if (time >= check_at) {
		u64 now = clock_now();
		u64 fresh = clock_read(CLOCK_REALTIME) - now;

		/* Follow a clock that was set, but not the jitter of reading two clocks. */
		if (llabs((s64)(fresh - offset)) > (s64)NS_PER_MS)
			offset = fresh;
		check_at = now + NS_PER_SEC;
	}
	return time + offset;
}
