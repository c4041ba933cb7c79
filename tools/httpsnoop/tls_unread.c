// SPDX-License-Identifier: MIT
/* Notices processes whose TLS goes through a library that we cannot read. */
#include "tls.h"
#include "util/clock.h"
#include "util/map.h"

/* Ciphertext can reach a process some time before its library is called. */
#define GRACE (1000 * NS_PER_MS)

static struct map readable; /* PIDs */
static struct map suspects; /* by PID, the origin of the first ciphertext; oldest first */

void tls_note_encrypted(const struct origin *origin)
{
	const u32 *pid = &origin->pid;
	struct origin *first;

	if (map_find(&readable, pid, sizeof(*pid)) || map_find(&suspects, pid, sizeof(*pid)))
		return;
	first = map_add(&suspects, pid, sizeof(*pid), sizeof(*first));
	if (first)
		*first = *origin;
}

void tls_note_readable(pid_t pid)
{
	struct origin *suspect = map_find(&suspects, &pid, sizeof(pid));

	if (suspect)
		map_remove(&suspects, suspect);
	map_ensure(&readable, &pid, sizeof(pid), 0);
}

static void warn_of(struct origin *suspect)
{
	log_warn_once(
		"some connections of PID %u use TLS, and their requests cannot be seen; only OpenSSL and Go's crypto/tls are read, by --source auto or tls",
		suspect->pid);
	map_remove(&suspects, suspect);
}

void tls_warn_of_unread(u64 horizon)
{
	map_for_each(struct origin, suspect, &suspects) {
		if (suspect->time + GRACE > horizon)
			break;
		warn_of(suspect);
	}
}

void tls_forget_process(pid_t pid)
{
	struct origin *suspect = map_find(&suspects, &pid, sizeof(pid));
	void *known = map_find(&readable, &pid, sizeof(pid));

	if (suspect)
		warn_of(suspect);
	if (known)
		map_remove(&readable, known);
}

void tls_forget_processes(void)
{
	map_free(&readable);
	map_free(&suspects);
}
