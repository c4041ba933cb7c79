// SPDX-License-Identifier: MIT
/* Keeps, on each process, whether its ciphertext and its clear text have been seen. */
#include "net/unread.h"

#include "util/clock.h"

/* Ciphertext can reach a process some time before its library is called. */
#define GRACE NS_PER_SEC

struct tls_use {
	u64 first_ciphertext;
	bool has_clear_text;
};

static struct tls_use *use_of(struct process *process)
{
	static const struct attachment_type type = { sizeof(struct tls_use) };

	return process ? attachment_get(&process->attachments, &type, process) : NULL;
}

void unread_note_ciphertext(struct session *session, const struct origin *origin)
{
	struct tls_use *use = use_of(process_find(session, (pid_t)origin->pid));

	if (use && !use->first_ciphertext)
		use->first_ciphertext = origin->time;
}

void unread_note_clear_text(struct session *session, const struct origin *origin)
{
	struct tls_use *use = use_of(process_find(session, (pid_t)origin->pid));

	if (use)
		use->has_clear_text = true;
}

void unread_warn(struct process *process, u64 horizon)
{
	const struct tls_use *use = use_of(process);

	if (use && use->first_ciphertext && !use->has_clear_text &&
	    use->first_ciphertext + GRACE <= horizon)
		log_warn_once(
			"some connections of PID %d use TLS, and their requests cannot be seen; only OpenSSL and Go's crypto/tls are read, by --source auto or tls",
			process->pid);
}
