// SPDX-License-Identifier: MIT
/* Measures the least that a tool can cost: empty programs, attached as the tools attach theirs. */
#include "probe/pattern.h"
#include "run/tool.h"

#include "floor.skel.h"

static struct producer producer;
static patterns_t patterns;

static void *open_programs(void *context __maybe_unused)
{
	struct floor_bpf *bpf = floor_bpf__open();

	if (bpf) {
		bpf_program__set_autoload(bpf->progs.at_send, !patterns.len);
		bpf_program__set_autoload(bpf->progs.at_receive, !patterns.len);
	}
	return bpf;
}

static int pick(void *context __maybe_unused, struct binary *binary)
{
	int err = 0;

	vec_for_each(usdt, &binary->usdts) {
		if (!err && patterns_choose(&patterns, usdt))
			err = site_add(&producer, binary,
				       &(struct pick){ .program = "at_probe", .usdt = usdt });
	}
	return err;
}

static int configure(struct tool *tool __maybe_unused, struct session *session,
		     const strings_t *operands)
{
	static const struct producer_type type = { "nothing", open_programs, .pick = pick };

	producer =
		(struct producer){ &type, .needs_no_site = !operands->len, .never_sleeps = true };
	producer_add(session, &producer);
	return patterns_parse(operands, &patterns);
}

static struct tool tool = {
	.manual = { .name = "floor",
		    .purpose = "empty programs on some probes, or else on sockets",
		    .usage = "-p PID [PATTERN...]",
		    .examples = "floor -p 4242 'bench:pair__*'" },
	.options = (const struct opt[]){ {} },
	.takes_operands = true,
	.configure = configure,
	.subject = "nothing",
	.why_silent = "its programs are empty",
};

int main(int argc, char **argv)
{
	return tool_main(&tool, argc, argv);
}
