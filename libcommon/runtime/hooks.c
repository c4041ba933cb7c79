// SPDX-License-Identifier: MIT
/* Turns hooks into sites, and records back into hits. A site fetches the stack pointer first. */
#include "runtime/hooks.h"

#include "probe/function.h"
#include "trace/calls.h"
#include "trace/hits.h"

#define HOOKS_MAX 8
#define VARIANT_SHIFT 16 /* a site's role is the hook's, with the variant above it */

bool has_function(const struct finder *finder, const char *name)
{
	return functions_find(finder->binary, &(struct wanted_function){ name }, 1);
}

static struct pick pick_of_hook(const struct finder *finder, const struct hook *hook,
				const struct usdt *usdt)
{
	struct pick pick = {
		.program = HITS_PROGRAM,
		.usdt = usdt,
		.label = hook->name,
		.data = finder->site_data,
		.spec = { .role = hook->role | finder->variant << VARIANT_SHIFT },
	};
	struct site_args args;

	if (usdt)
		site_args_of_usdt(&args, usdt);
	else
		site_args_of_call(&args, finder->reader->convention);
	pick.spec.sends_stack = hook->takes_stack;
	spec_add(&pick.spec, fetch_of_register(REGISTER_SP));
	spec_add_args(&pick.spec, &args, hook->args);
	array_for_each(fetch, pick.spec.fetches)
		fetch->text_limit = HOOK_TEXT_MAX;
	return pick;
}

void hook_hit_read(const struct record *record, size_t size, const struct site *site,
		   struct hook_hit *hit)
{
	struct value values[1 + HOOK_ARGS_MAX];

	hit_read(record, size, values, ARRAY_SIZE(values));
	*hit = (struct hook_hit){ &record->origin, (u16)site->role, site->role >> VARIANT_SHIFT,
				  values[0].number };
	memcpy(hit->args, values + 1, sizeof(hit->args));
}

int hook_add_at(const struct finder *finder, const struct hook *hook, u64 address)
{
	struct pick pick = pick_of_hook(finder, hook, NULL);

	pick.address = address;
	return site_add(finder->producer, finder->binary, &pick);
}

static int add_function(const struct finder *finder, const struct hook *hook,
			const struct wanted_function *function)
{
	struct pick pick = pick_of_hook(finder, hook, NULL);

	if (hook->at_return)
		return call_sites_add(finder->producer, finder->binary, function, NULL, &pick);
	pick.address = function->address;
	if (finder->reader->convention == CALL_GO)
		pick.address = go_stack_check(finder->binary, function->address);
	return call_entry_add(finder->producer, finder->binary, function, &pick);
}

static int add_probe(const struct finder *finder, const struct hook *hook)
{
	int err = 0;

	vec_for_each(usdt, &finder->binary->usdts) {
		if (!err && usdt_is(usdt, hook->provider, hook->name)) {
			struct pick pick = pick_of_hook(finder, hook, usdt);

			err = site_add(finder->producer, finder->binary, &pick);
		}
	}
	return err;
}

int hooks_add(const struct finder *finder, const struct hook *hooks, size_t count)
{
	struct wanted_function functions[HOOKS_MAX], *next = functions;
	size_t function_count = 0;
	int err = 0;

	for (size_t i = 0; i < count; i++) {
		if (hooks[i].provider &&
		    !usdt_find(finder->binary, hooks[i].provider, hooks[i].name))
			return 0;
		if (!hooks[i].provider && function_count < HOOKS_MAX)
			functions[function_count++].name = hooks[i].name;
	}
	if (function_count &&
	    functions_find(finder->binary, functions, function_count) < function_count)
		return 0;
	for (size_t i = 0; !err && i < count; i++)
		err = hooks[i].provider ? add_probe(finder, &hooks[i]) :
					  add_function(finder, &hooks[i], next++);
	return err ?: 1;
}
