// SPDX-License-Identifier: MIT
/* Chooses cpuflame's output format, and writes the profile in it. */
#include "result.h"

#include <unistd.h>

#include "profile/baseline.h"
#include "profile/formats.h"
#include "profile/summary.h"
#include "report/output.h"
#include "report/totals.h"

struct result_settings result_settings = { .format = -1 };

const char *const format_names[] = { "svg", "folded", "pprof", NULL };

static enum format format_of(const char *path)
{
	if (ends_with(path, ".folded"))
		return FORMAT_FOLDED;
	return ends_with(path, ".pb.gz") || ends_with(path, ".pprof") ? FORMAT_PPROF : FORMAT_SVG;
}

static int read_baseline(struct baseline *baseline, const char *path)
{
	FILE *file = fopen(path, "re");
	int err;

	if (!file)
		return fail(errno, "cannot read %s: %m; check the path", path);
	err = baseline_read(baseline, file, path);
	fclose(file);
	return err;
}

int result_prepare(struct profile *profile, struct baseline *baseline)
{
	static const char *const instead_of_terminal[] = {
		[FORMAT_SVG] = "flame.svg", [FORMAT_PPROF] = "profile.pb.gz"
	};
	struct result_settings *settings = &result_settings;

	if (settings->format < 0)
		settings->format = format_of(output.path ?: "");
	if (!output.path && isatty(STDOUT_FILENO))
		output.path = instead_of_terminal[settings->format];
	output.is_exclusive = true;

	/* pprof merges lines itself, unless it is asked not to. */
	profile->keeps_lines = settings->keeps_lines || settings->format == FORMAT_PPROF;
	if (settings->diff && settings->format != FORMAT_SVG)
		return fail_usage("--diff draws a flame graph, not %s; write to an .svg file",
				  format_names[settings->format]);
	return settings->diff ? read_baseline(baseline, settings->diff) : 0;
}

int result_write(struct profile *profile, struct baseline *baseline, struct buf *title)
{
	const struct result_settings *settings = &result_settings;
	int err = settings->format == FORMAT_PPROF ? write_pprof(profile, buf_str(title)) :
						     profile_link(profile);

	if (err)
		return err;
	if (settings->diff)
		buf_printf(title, ", compared with %s", basename(settings->diff));
	if (settings->format == FORMAT_FOLDED)
		write_folded(profile);
	if (settings->format == FORMAT_SVG)
		write_svg(profile, buf_str(title), settings->diff ? baseline : NULL);
	output_flush();
	if (summary_print(profile, totals.lost) && settings->diff)
		baseline_print_changes(baseline, profile);
	return 0;
}
