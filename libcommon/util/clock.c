// SPDX-License-Identifier: MIT
/* Converts monotonic times to wall-clock times. */
#include "util/clock.h"

#include <stdlib.h>

u64 clock_to_wall(u64 time)
{
	static u64 offset, check_at;

	if (time >= check_at) {
		u64 now = clock_now();
		u64 fresh = clock_read(CLOCK_REALTIME) - now;

		/* Follow changes to the system time, but ignore jitter between the readings. */
		if (llabs((s64)(fresh - offset)) > (s64)NS_PER_MS)
			offset = fresh;
		check_at = now + NS_PER_SEC;
	}
	return time + offset;
}
