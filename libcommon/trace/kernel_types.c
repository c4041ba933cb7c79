// SPDX-License-Identifier: MIT
/*
 * Reads the kernel's BTF in place, since libbpf would copy its 6 MB twice. A relocation does not
 * follow pointers, so in the extract each is a pointer to void.
 */
#include "trace/kernel_types.h"

#include <bpf/btf.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/buf.h"
#include "util/map.h"
#include "util/vec.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct kernel_type {
	const struct btf_type *type;
	u32 new_id; /* 0 until it is wanted */
};

struct extract {
	const char *names;
	VEC(struct kernel_type) all; /* by id, less 1 */
	VEC(u32) wanted;	     /* ids, by new id less 1 */
	struct buf new_types, new_names;
	int error;
};

/* With what follows it. 0 for a kind that is newer than this code. */
static size_t size_of(const struct btf_type *type)
{
	static const struct {
		u8 once, each;
	} tails[] = {
		[BTF_KIND_INT] = { sizeof(u32) },
		[BTF_KIND_ARRAY] = { sizeof(struct btf_array) },
		[BTF_KIND_STRUCT] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_UNION] = { 0, sizeof(struct btf_member) },
		[BTF_KIND_ENUM] = { 0, sizeof(struct btf_enum) },
		[BTF_KIND_FUNC_PROTO] = { 0, sizeof(struct btf_param) },
		[BTF_KIND_VAR] = { sizeof(struct btf_var) },
		[BTF_KIND_DATASEC] = { 0, sizeof(struct btf_var_secinfo) },
		[BTF_KIND_DECL_TAG] = { sizeof(struct btf_decl_tag) },
		[BTF_KIND_ENUM64] = { 0, sizeof(struct btf_enum64) },
	};
	u16 kind = btf_kind(type);

	if (kind >= ARRAY_SIZE(tails))
		return 0;
	return sizeof(*type) + tails[kind].once + (size_t)tails[kind].each * btf_vlen(type);
}

/* Returns its id in the extract. */
static u32 want(struct extract *extract, u32 id)
{
	struct kernel_type *entry = id - 1 < extract->all.len ? &extract->all.items[id - 1] : NULL;

	if (entry && !entry->new_id) {
		extract->error = extract->error ?: vec_push(&extract->wanted, id);
		entry->new_id = extract->wanted.len;
	}
	return entry ? entry->new_id : 0;
}

static void copy_name(struct extract *extract, u32 *offset)
{
	const char *name = extract->names + *offset;

	*offset = *name ? extract->new_names.len : 0;
	buf_add(&extract->new_names, name, *name ? strlen(name) + 1 : 0);
}

static void copy_type(struct extract *extract, const struct btf_type *original)
{
	size_t at = extract->new_types.len;
	struct btf_type *type;

	buf_add(&extract->new_types, original, size_of(original));
	if (extract->new_types.failed)
		return;
	type = (void *)(extract->new_types.data + at);
	copy_name(extract, &type->name_off);
	if (btf_is_ptr(type)) {
		type->type = 0;
	} else if (btf_is_mod(type) || btf_is_typedef(type)) {
		type->type = want(extract, type->type);
	} else if (btf_is_array(type)) {
		btf_array(type)->type = want(extract, btf_array(type)->type);
		btf_array(type)->index_type = want(extract, btf_array(type)->index_type);
	}
	for (int i = 0; i < btf_vlen(type); i++) {
		if (btf_is_composite(type)) {
			copy_name(extract, &btf_members(type)[i].name_off);
			btf_members(type)[i].type = want(extract, btf_members(type)[i].type);
		} else if (btf_is_enum(type)) {
			copy_name(extract, &btf_enum(type)[i].name_off);
		} else if (btf_is_enum64(type)) {
			copy_name(extract, &btf_enum64(type)[i].name_off);
		}
	}
}

/* A relocation starts from a struct. What follows "___" in its name is not in the kernel's. */
static int list_names(const struct btf *own, struct map *names)
{
	for (u32 id = 1; id < btf__type_cnt(own); id++) {
		const struct btf_type *type = btf__type_by_id(own, id);
		const char *name = btf__name_by_offset(own, type->name_off);
		const char *flavour = strstr(name, "___");

		if (btf_is_composite(type) && *name &&
		    !map_ensure(names, name, flavour ? (size_t)(flavour - name) : strlen(name), 1))
			return fail_memory();
	}
	return 0;
}

static int find_types(struct extract *extract, const struct btf_header *header,
		      const struct map *names)
{
	const char *at = (const char *)header + header->hdr_len + header->type_off;

	extract->names = (const char *)header + header->hdr_len + header->str_off;
	for (const char *end = at + header->type_len; at < end;) {
		const struct btf_type *type = (const void *)at;
		const char *name = extract->names + type->name_off;

		if (!size_of(type) || vec_push(&extract->all, (struct kernel_type){ type }))
			return -EINVAL;
		if (btf_is_composite(type) && map_find(names, name, strlen(name)))
			want(extract, extract->all.len);
		at += size_of(type);
	}
	return 0;
}

static int write_types(struct extract *extract, int fd)
{
	struct btf_header header = { BTF_MAGIC, BTF_VERSION, .hdr_len = sizeof(header) };
	struct buf *types = &extract->new_types, *names = &extract->new_names;

	buf_add(types, &header, sizeof(header));
	buf_putc(names, '\0');
	/* Copying a type adds those of its members to the list. */
	for (size_t i = 0; i < extract->wanted.len; i++)
		copy_type(extract, extract->all.items[extract->wanted.items[i] - 1].type);
	header.type_len = header.str_off = types->len - sizeof(header);
	header.str_len = names->len;
	buf_add(types, names->data, names->len);
	if (extract->error || types->failed || names->failed)
		return -ENOMEM;
	memcpy(types->data, &header, sizeof(header));
	return write(fd, types->data, types->len) == (ssize_t)types->len ? 0 : -EIO;
}

/* The file can be mapped since Linux 6.16. */
static void *map_or_read(int fd, size_t size)
{
	char *data = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	ssize_t got = 1;

	if (data != MAP_FAILED)
		return data;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE,
		    -1, 0);
	if (data == MAP_FAILED)
		return NULL;
	for (size_t len = 0; got > 0 && len < size; len += got)
		got = read(fd, data + len, size - len);
	if (got > 0)
		return data;
	munmap(data, size);
	return NULL;
}

static int extract_from(int kernel, const struct btf *own, int fd)
{
	struct extract extract = {};
	struct map names = {};
	struct stat status;
	struct btf_header *header =
		fstat(kernel, &status) ? NULL : map_or_read(kernel, status.st_size);
	int err;

	if (!header)
		return -EIO;
	err = list_names(own, &names) ?: find_types(&extract, header, &names);
	err = err ?: write_types(&extract, fd);
	munmap(header, status.st_size);
	map_free(&names);
	vec_free(&extract.all);
	vec_free(&extract.wanted);
	buf_free(&extract.new_types);
	buf_free(&extract.new_names);
	return err;
}

const struct bpf_object_open_opts *kernel_types_open(struct kernel_types *types)
{
	/* Unix sockets can be a module, and given a file libbpf does not search modules. */
	if (!access("/sys/kernel/btf/unix", F_OK))
		return NULL;
	types->fd = memfd_create("kernel types", MFD_CLOEXEC);
	if (types->fd < 0)
		return NULL;
	snprintf(types->path, sizeof(types->path), "/proc/self/fd/%d", types->fd);
	types->options.sz = sizeof(types->options);
	types->options.btf_custom_path = types->path;
	return &types->options;
}

/* If there can be no extract, the whole file takes its place. */
int kernel_types_fill(struct kernel_types *types, const struct bpf_object *object)
{
	int kernel, err = 0;

	if (!types->path[0])
		return 0;
	kernel = open(KERNEL_BTF, O_RDONLY | O_CLOEXEC);
	if (kernel < 0)
		return -errno;
	if (extract_from(kernel, bpf_object__btf(object), types->fd) &&
	    dup3(kernel, types->fd, O_CLOEXEC) < 0)
		err = -errno;
	close(kernel);
	return err;
}

void kernel_types_close(struct kernel_types *types)
{
	if (types->path[0])
		close(types->fd);
	types->path[0] = '\0';
}
