// SPDX-License-Identifier: MIT
#include "stack/space.h"

#include "process/procfs.h"
#include "util/clock.h"

static struct map spaces; /* by PID */

struct space *space_find(pid_t pid)
{
	return map_find(&spaces, &pid, sizeof(pid));
}

static void regions_free(regions_t *regions)
{
	vec_for_each(region, regions)
		image_put(region->image);
	vec_free(regions);
}

static int add_region(const struct mapping *mapping, void *data)
{
	struct image *image = image_of(mapping);
	regions_t *regions = data;

	if (image && vec_push(regions, (struct region){ mapping->start, mapping->end,
							mapping->offset, image }))
		image_put(image);
	return 0;
}

static void add_vdso(pid_t pid, regions_t *regions)
{
	struct buf text = {};
	char *line = proc_read(pid, "maps", &text) ? NULL : strstr(buf_str(&text), " [vdso]\n");
	struct region vdso = {};

	if (line) {
		while (line > text.data && line[-1] != '\n')
			line--;
		vdso.start = strtoull(line, &line, 16);
		vdso.end = strtoull(line + 1, NULL, 16);
		if (vec_push(regions, vdso))
			log_warn_once("%s", log_reason());
	}
	buf_free(&text);
}

static void copy_regions(const regions_t *from, regions_t *to)
{
	vec_for_each(region, from) {
		if (!vec_push(to, *region) && region->image)
			region->image->users++;
	}
}

static bool are_same(const regions_t *a, const regions_t *b)
{
	return a->len == b->len && !memcmp(a->items, b->items, a->len * sizeof(*a->items));
}

void space_update(pid_t pid, pid_t parent)
{
	struct space *space = map_ensure(&spaces, &pid, sizeof(pid), sizeof(*space));
	const struct space *source = parent ? space_find(parent) : NULL;
	regions_t regions = {};

	if (!space)
		return;
	space->pid = space->v8.pid = pid;
	if (source)
		copy_regions(&source->regions, &regions);
	else if (!maps_each(pid, add_region, &regions) && regions.len)
		add_vdso(pid, &regions);
	if (!regions.len || are_same(&regions, &space->regions)) {
		regions_free(&regions);
		return;
	}
	regions_free(&space->previous);
	space->previous = space->regions;
	space->regions = regions;
	space->changed_at = clock_now();
}

void space_forget(pid_t pid)
{
	map_for_each(struct space, space, &spaces) {
		if (pid && space->pid != pid)
			continue;
		regions_free(&space->regions);
		regions_free(&space->previous);
		perf_map_free(&space->perf_map);
		v8_heap_free(&space->v8);
		map_remove(&spaces, space);
	}
	if (!spaces.len)
		map_free(&spaces);
}

static const struct region *find_region(const regions_t *regions, u64 address)
{
	vec_for_each(region, regions) {
		if (address >= region->start && address < region->end)
			return region;
	}
	return NULL;
}

struct place space_locate(const struct space *space, u64 address, u64 time)
{
	const struct region *region =
		time < space->changed_at ? find_region(&space->previous, address) : NULL;
	struct place place = { region ?: find_region(&space->regions, address) };

	if (place.region && place.region->image) {
		place.image = place.region->image;
		place.address = image_address(place.image,
					      address - place.region->start + place.region->offset);
	}
	return place;
}

const struct v8_layout *space_v8(const struct space *space)
{
	vec_for_each(region, &space->regions) {
		if (region->image && image_v8(region->image))
			return image_v8(region->image);
	}
	return NULL;
}

bool space_maps(const struct space *space, const char *file_name)
{
	vec_for_each(region, &space->regions) {
		if (region->image && streq(binary_name(region->image->binary), file_name))
			return true;
	}
	return false;
}
