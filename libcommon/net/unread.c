// SPDX-License-Identifier: MIT
/* Looks in a process's files for the reason that its TLS cannot be read. Each is given once. */
#include "net/unread.h"

#include "util/clock.h"

#define ALERT_MAX 85   /* bytes on the wire, under the most wasteful cipher */
#define REQUEST_MIN 40 /* likewise, under the leanest */

/* A connection that began this long after its process was last armed was not missed for that. */
#define LATE_WITHIN NS_PER_SEC

bool unread_has_data(const struct ciphertext *text, bool is_finished)
{
	if (text->is_new)
		return text->turns > 4 ||
		       ciphertext_after_hello(text) > TLS_FINISHED_MAX + REQUEST_MIN;
	return text->turns > (is_finished ? 1 : 3) &&
	       min(text->bytes[DIR_IN], text->bytes[DIR_OUT]) > ALERT_MAX;
}

/* When the process last had clear text of a session without a socket. */
static const struct attachment_type untied_at_type = { sizeof(u64) };

void unread_note_untied(struct session *session, const struct origin *origin)
{
	struct process *process = process_find(session, (pid_t)origin->pid);
	u64 *time =
		process ? attachment_get(&process->attachments, &untied_at_type, process) : NULL;

	if (time)
		*time = origin->time;
}

static bool has_constant(struct binary *binary, const char *text)
{
	GElf_Shdr header;
	const Elf_Data *data = section_data(binary_section(binary, ".rodata", &header));

	return data && memmem(data->d_buf, data->d_size, text, strlen(text));
}

static const char *identify(struct binary *binary)
{
	static const struct {
		const char *file, *library;
	} known[] = {
		{ "libjvm.so", "Java's TLS" },
		{ "libssl3.so", "NSS" },
		{ "libmbedtls.so", "Mbed TLS" },
		{ "libwolfssl.so", "wolfSSL" },
	};
	GElf_Shdr header;

	array_for_each(each, known) {
		if (starts_with(binary_name(binary), each->file))
			return each->library;
	}
	if (streq(binary_name(binary), "bun") || binary_section(binary, ".bun", &header))
		return "Bun's TLS";
	/* Its messages for panics name the directory of its sources. */
	return has_constant(binary, "/rustls-0.") ? "rustls" : NULL;
}

static void find_library(void *data, void *binary)
{
	*(const char **)data = identify(binary);
	binary_forget(binary);
}

/* The name of a TLS library in the process that cannot be read, or NULL. */
static const char *unreadable_library(const struct process *process)
{
	static const struct attachment_type type = { sizeof(const char *), find_library };

	vec_for_each(holding, &process->holdings) {
		struct binary *binary = holding->binary;
		const char **name = holding->is_mapped && file_is_elf(binary) ?
					    attachment_get(&binary->attachments, &type, binary) :
					    NULL;

		if (name && *name)
			return *name;
	}
	return NULL;
}

static void warn_of_lateness(pid_t pid)
{
	log_warn_once(
		"PID %d used TLS before its probes were in place, so some of its requests were missed; add --exact if it was forked, or -b with its TLS library if it was just started",
		pid);
}

void unread_warn_if_late(struct session *session, pid_t pid)
{
	const struct process *process = process_find(session, pid);

	if (!process || process->is_late)
		warn_of_lateness(pid);
}

void unread_warn(struct session *session, pid_t pid, const struct ciphertext *text, u32 protocols)
{
	const struct process *process = process_find(session, pid);
	const u64 *untied_at =
		process ? attachment_find(&process->attachments, &untied_at_type) : NULL;
	const char *library;

	if (untied_at && *untied_at >= text->first_at)
		return;
	library = process ? unreadable_library(process) : NULL;
	if (library)
		log_warn_once(
			"some connections of PID %d use TLS, and their requests cannot be seen, because %s is not read; %s",
			pid, library,
			protocols & SPEAKS_HTTP ? "trace the proxy in front, or use the SDK" :
						  "trace the other end");
	else if (!protocols)
		log_warn_once(
			"some connections of PID %d use TLS, which --source socket does not read; leave out --source",
			pid);
	else if (!process ||
		 (process->is_late &&
		  (process->gone_at || text->first_at < process->scanned_at + LATE_WITHIN)))
		warn_of_lateness(pid);
	else
		log_warn_once(
			"some connections of PID %d use TLS, and their requests cannot be seen; only OpenSSL, GnuTLS and Go's crypto/tls are read, in files that name their functions",
			pid);
}
