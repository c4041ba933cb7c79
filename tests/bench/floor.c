// SPDX-License-Identifier: MIT
/* The least that a tool can cost: empty programs, attached where and how the tools attach theirs.
 */
#include "probe/pattern.h"
#include "run/tool.h"

#include "floor.skel.h"

static struct floor_bpf *skeleton;
static struct source source;
static patterns_t patterns;

static bool wants_sockets(void)
{
	return !patterns.len;
}

static struct bpf_object_skeleton *open_skeleton(void)
{
	skeleton = floor_bpf__open();
	if (!skeleton)
		return NULL;
	bpf_program__set_autoload(skeleton->progs.at_send, wants_sockets());
	bpf_program__set_autoload(skeleton->progs.at_receive, wants_sockets());
	return skeleton->skeleton;
}

static int pick(struct module *module, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!err && patterns_choose(&patterns, usdt))
			err = site_add(module, &source,
				       &(struct pick){ .program = "at_probe", .usdt = usdt });
	}
	return err;
}

static int configure(const strings_t *operands)
{
	return patterns_parse(operands, &patterns);
}

static struct source source = {
	.name = "nothing",
	.open = open_skeleton,
	.is_wanted = wants_sockets,
	.pick = pick,
	.never_sleeps = true,
};

static struct tool tool = {
	.manual = { .name = "floor",
		    .purpose = "empty programs on some probes, or else on sockets",
		    .usage = "-p PID [PATTERN...]",
		    .examples = "floor -p 4242 'bench:pair__*'" },
	.options = (const struct opt[]){ {} },
	.takes_operands = true,
	.configure = configure,
	.sources = (struct source *[]){ &source, NULL },
	.subject = "nothing",
	.why_silent = "its programs are empty",
};

int main(int argc, char **argv)
{
	return tool_main(&tool, argc, argv);
}
