// SPDX-License-Identifier: MIT
/* The first byte chooses the SQL lexer's settings, and the rest is a statement. */
#include "fuzz.h"
#include "proto/db/sql.h"

static struct sql_lexer normalise(u8 settings, struct slice text, size_t step)
{
	struct sql_lexer lexer;

	sql_begin(&lexer, settings & 1, (settings >> 2) % 3, settings & 2);
	for (size_t at = 0; at < text.len && !sql_is_done(&lexer); at += step)
		sql_feed(&lexer, (struct slice){ text.data + at, min(step, text.len - at) });
	sql_end(&lexer);
	assert(lexer.text.len <= STATEMENT_MAX && lexer.text.len <= text.len);
	return lexer;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct sql_lexer whole, bytewise;
	struct slice text;

	if (!size)
		return 0;
	text = (struct slice){ (const char *)data + 1, size - 1 };
	whole = normalise(data[0], text, size);
	bytewise = normalise(data[0], text, 1);
	assert(whole.is_cut == bytewise.is_cut && whole.text.len == bytewise.text.len);
	assert(memcmp(buf_str(&whole.text), buf_str(&bytewise.text), whole.text.len) == 0);

	/* Nothing that is normalised has a string in it. */
	assert(data[0] & 2 || !memchr(whole.text.data, '\'', whole.text.len));
	sql_free(&whole);
	sql_free(&bytewise);
	return 0;
}
