// SPDX-License-Identifier: MIT
/* Checks a pick against its file, and tells the kernel what to fetch there. */
#include "trace/site.h"

#include <stdio.h>
#include <unistd.h>

#include "trace/features.h"

static int locate_usdt(const struct usdt *usdt, struct site *site)
{
	enum nop_kind nop = usdt_nop(usdt);

	site->address = usdt->address;
	if (nop == NOP_NONE)
		return fail(EINVAL, "there is no nop at its address");
	if (nop == NOP_THEN_LONG && feature_present(FEATURE_LONG_NOP))
		site->address++;
	if (usdt->semaphore &&
	    (usdt->semaphore % 2 ||
	     !binary_offset(usdt->binary, usdt->semaphore, PF_W, &site->semaphore_offset) ||
	     site->semaphore_offset > ~0U))
		return fail(EINVAL, "its semaphore is not in the file's writable data");
	return 0;
}

static int locate(const struct binary *binary, const struct pick *pick, struct site *site)
{
	if (!binary_is_native(binary))
		return fail(ENOEXEC, "it is not a 64-bit program for this machine");
	if (pick->usdt && locate_usdt(pick->usdt, site))
		return -EINVAL;
	if (!binary_offset(binary, site->address, PF_X, &site->offset))
		return fail(EINVAL, "its address is not in the file's code");
	return 0;
}

static void rebase(struct operand *operand, s64 distance)
{
	if (operand->kind == OPERAND_MEMORY && operand->base == REGISTER_IP)
		operand->offset -= distance;
}

/* Whether the kernel single-steps the site's instruction. Branches, it emulates. */
static bool is_stepped(const struct site *site)
{
	u8 code[4] = {};

	if (site->binary->header.e_machine == EM_AARCH64) {
		binary_read(site->binary, site->address, code, 4);
		return (code[3] & 0x1c) != 0x14;
	}
	binary_read(site->binary, site->address, code, 2);
	switch (code[0]) {
	case 0x50 ... 0x57: /* push */
	case 0x70 ... 0x7f: /* a short branch */
	case 0x90:	    /* nop */
	case 0xe8:	    /* call */
	case 0xe9:	    /* jmp */
	case 0xeb:
		return false;
	case 0x41: /* push, from r8 on */
		return (code[1] & 0xf8) != 0x50;
	case 0x0f: /* a long branch */
		return (code[1] & 0xf0) != 0x80;
	default:
		return true;
	}
}

static int publish(const struct site *site, const struct pick *pick)
{
	struct site_spec spec = pick->spec;
	s64 moved = pick->usdt ? (s64)(site->address - pick->usdt->address) : 0;

	spec.is_present = true;
	spec.is_stepped = !pick->usdt && is_stepped(site);
	spec.in_named_file = site->binary->is_named;
	spec.constants_at -= moved;
	array_for_each(fetch, spec.fetches) {
		rebase(&fetch->operand, moved);
		rebase(&fetch->length, moved);
	}
	return session_add_site(site->producer->session, site->id, &spec);
}

void site_free(struct site *site)
{
	struct session *session = site->producer->session;

	session_remove_site(session, site->id);
	free(site->label);
	map_remove(&session->sites, site);
}

static char *make_label(const struct pick *pick)
{
	char *label;

	if (!pick->usdt)
		return strdup(pick->label);
	return asprintf(&label, "%s:%s", pick->usdt->provider, pick->usdt->name) < 0 ? NULL : label;
}

/* Whether the program uses @address. .relro_padding only fills the page, and .tbss is elsewhere. */
static bool is_in_section(struct binary *binary, u64 address)
{
	GElf_Shdr header;
	Elf_Scn *padding = binary_section(binary, ".relro_padding", &header);

	for (Elf_Scn *section = NULL; (section = elf_nextscn(binary_elf(binary), section));) {
		if (section != padding && gelf_getshdr(section, &header) &&
		    (header.sh_flags & (SHF_ALLOC | SHF_TLS)) == SHF_ALLOC &&
		    address - header.sh_addr < header.sh_size)
			return true;
	}
	return false;
}

static enum semaphore_way choose_semaphore_way(const struct site *site)
{
	u64 page_size = getpagesize(), page = site->semaphore_offset & -page_size;
	bool is_shadowed = false, is_free = site->binary->header.e_machine == EM_X86_64;

	vec_for_each(segment, &site->binary->segments) {
		u64 end = segment->p_offset + segment->p_filesz;

		if (end <= page || end > site->semaphore_offset)
			continue;
		is_shadowed |= !!(segment->p_flags & PF_W);
		is_free = is_free &&
			  !is_in_section(site->binary, segment->p_vaddr + site->semaphore_offset -
							       segment->p_offset);
	}
	if (!is_shadowed)
		return SEMAPHORE_WITH_SITE;
	return is_free ? SEMAPHORE_APART : SEMAPHORE_DEFERS_SITE;
}

int site_add(struct producer *producer, struct binary *binary, const struct pick *pick)
{
	struct session *session = producer->session;
	u32 id = ++session->last_site_id;
	struct site *site = map_add(&session->sites, &id, sizeof(id), sizeof(*site));
	int err;

	if (!site)
		return fail_memory();
	*site = (struct site){
		.id = id,
		.producer = producer,
		.binary = binary,
		.usdt = pick->usdt,
		.label = make_label(pick),
		.program = pick->program,
		.address = pick->address,
		.role = pick->spec.role,
		.tag = pick->spec.tag,
		.data = pick->data,
	};
	if (site->label && locate(binary, pick, site)) {
		if (!producer->is_internal)
			log_warn("%s in %s is left out: %s", site->label, binary->path,
				 log_reason());
		site_free(site);
		return 0;
	}
	err = site->label ? publish(site, pick) ?: vec_push(&binary->sites, site) : fail_memory();
	if (err) {
		site_free(site);
		return err;
	}
	site->semaphore_way = choose_semaphore_way(site);
	if (site->semaphore_way != SEMAPHORE_WITH_SITE)
		binary->shadowed = site;
	binary->user_sites += !producer->is_internal;
	session->user_sites += !producer->is_internal;
	return 0;
}
