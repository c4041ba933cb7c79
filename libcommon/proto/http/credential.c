// SPDX-License-Identifier: MIT
/* The tables of credentials' names and forms, and the rules that match them. */
#include "proto/http/credential.h"

#include <ctype.h>

#define NAME_MAX_LEN 96	    /* of a longer name, only the end is read */
#define TOKEN_LOOKAHEAD 512 /* enough for the header of a JWT */
#define RANDOM_LEN 16	    /* the shortest text that can be told to be random */

#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Secret anywhere in a word, as in "csrfmiddlewaretoken". */
static const char *const stems[] = { "token",	   "secret",	"passw",	  "passphrase",
				     "credential", "signature", "session",	  "sessid",
				     "authoriz",   "authoris",	"authentication", "jwt",
				     "csrf",	   "xsrf",	"cookie",	  "samlre",
				     "samlart",	   "nonce",	"captcha",	  "wresult",
				     "mnemonic",   NULL };
static const char *const false_stems[] = { "secretar",	"tokeniz", "tokenis", "possession",
					   "obsession", "annonce", "enonce",  NULL };

/* Secret only as whole words, because of "author", "design" and "passenger". */
static const char *const short_words[] = {
	"auth",	  "oauth",     "xauth",	   "basicauth", "pass", "userpass", "pw",   "pwd", "psw",
	"pswd",	  "sig",       "sign",	   "sid",	"sess", "otp",	    "totp", "pin", "hmac",
	"bearer", "assertion", "verifier", "creds",	"cvv",	"cvc",	    "tgt",  "pgt", "pgtid",
	"pgtiou", "tok",       "tkn",	   "psk",	"hotp", "mfa",	    "cred", "ssn", "sas",
	"pat",	  "rlkey",     "hdnts",	   "hdnea",	NULL
};

/* Secret only as the whole name, because of "country_code" and "ticket_id". */
static const char *const whole_names[] = { "code",	  "ticket",   "serviceticket",
					   "proxyticket", "wsticket", "invite",
					   "invitation",  "magic",    "magiclink",
					   "cardnumber",  NULL };

/* Before "key", "code", "ticket" or "hash", with or without a separator, these make it a secret. */
static const char *const secret_qualifiers[] = {
	"api",		"access",   "app",	    "application",  "auth",
	"private",	"priv",	    "license",	    "licence",	    "master",
	"admin",	"signing",  "encryption",   "subscription", "consumer",
	"client",	"account",  "user",	    "shared",	    "dev",
	"developer",	"device",   "pass",	    "pin",	    "otp",
	"mfa",		"2fa",	    "sms",	    "oob",	    "login",
	"reset",	"recovery", "backup",	    "security",	    "verify",
	"verification", "confirm",  "confirmation", "activation",   "invite",
	"invitation",	"stream",   "write",	    "ssh",	    "sso",
	"cas",		"magic",    "unlock",	    "resource",	    NULL
};

/* Any other "key" is a secret too, but for these. Any other "code" is not. */
static const char *const plain_keys[] = { "sort",   "order",	   "group",   "partition",
					  "row",    "primary",	   "foreign", "cache",
					  "public", "idempotency", "hot",     NULL };

/* A name that ends in one of these describes a secret and holds none, as in "token_type". */
static const char *const descriptions[] = { "type",	 "count",  "method", "mode",	"version",
					    "algorithm", "format", "length", "expires", "timeout",
					    "ttl",	 "word",   "words",  NULL };

static bool is_among(struct slice word, const char *const *list)
{
	for (; word.len && *list; list++) {
		if (**list == (word.data[0] | 0x20) && slice_is(word, *list))
			return true;
	}
	return false;
}

/* Each item of @list has at least three letters. */
static bool contains_any(const char *word, const char *const *list)
{
	for (; word[0] && word[1] && word[2]; word++) {
		for (const char *const *item = list; *item; item++) {
			if (**item == *word && (*item)[1] == word[1] && starts_with(word, *item))
				return true;
		}
	}
	return false;
}

static bool ends_with_any(const char *text, size_t len, const char *const *list)
{
	for (; *list; list++) {
		size_t tail = strlen(*list);

		if (tail <= len && !memcmp(text + len - tail, *list, tail))
			return true;
	}
	return false;
}

/* Whether @noun follows one of the secret qualifiers anywhere in @letters. */
static bool is_qualified(const char *letters, const char *noun)
{
	for (const char *at = letters; (at = strstr(at, noun)); at++) {
		if (ends_with_any(letters, at - letters, secret_qualifiers))
			return true;
	}
	return false;
}

/* The capital in "apiKey", or the last one in "APIKey". */
static bool starts_camel_word(struct slice name, size_t at)
{
	return isupper((u8)name.data[at]) &&
	       (islower((u8)name.data[at - 1]) ||
		(at + 1 < name.len && islower((u8)name.data[at + 1])));
}

/* Judges @name word by word. Words are runs of letters, and with @is_camel end at capitals too. */
static bool has_secret_word(struct slice name, bool is_camel, bool *is_description)
{
	struct slice previous = {};
	bool is_secret = false;

	for (size_t at = 0; at < name.len;) {
		struct slice word = { name.data + at };
		char lower[NAME_MAX_LEN + 1];

		while (at < name.len && isalpha((u8)name.data[at]) &&
		       !(is_camel && word.len && starts_camel_word(name, at)))
			lower[word.len++] = (char)tolower((u8)name.data[at++]);
		lower[word.len] = '\0';
		if (!word.len) {
			at++;
			continue;
		}
		is_secret |= is_among(word, short_words) ||
			     (contains_any(lower, stems) && !contains_any(lower, false_stems) &&
			      !(streq(lower, "tokens") && slice_is(previous, "max"))) ||
			     (streq(lower, "key") && !is_among(previous, plain_keys));
		*is_description = is_among(word, descriptions);
		previous = word;
	}
	return is_secret;
}

bool credential_is_name(struct slice name)
{
	char letters[NAME_MAX_LEN + 1];
	bool is_description = false, has_capitals = false, is_secret;
	size_t len = 0;

	if (name.len > NAME_MAX_LEN)
		name = (struct slice){ name.data + name.len - NAME_MAX_LEN, NAME_MAX_LEN };
	for (size_t i = 0; i < name.len; i++) {
		has_capitals |= !!isupper((u8)name.data[i]);
		if (isalnum((u8)name.data[i]))
			letters[len++] = (char)tolower((u8)name.data[i]);
	}
	letters[len] = '\0';
	is_secret = is_among((struct slice){ letters, len }, whole_names) ||
		    is_qualified(letters, "key") || is_qualified(letters, "code") ||
		    is_qualified(letters, "ticket") || is_qualified(letters, "hash");
	is_secret |= has_secret_word(name, false, &is_description) && !streq(letters, "maxtokens");
	/* Capitals may mean nothing, as in "pAsS", or part words, as in "mapsKey". */
	if (has_capitals) {
		bool ends_in_description = false;

		is_secret |= has_secret_word(name, true, &ends_in_description);
		is_description |= ends_in_description;
	}
	/* The "Word" of "PassWord" describes nothing. */
	return is_secret && (!is_description || ends_with(letters, "password"));
}

/* Prefixes that their issuers chose so that tokens can be recognised. */
static const char *const token_prefixes[] = {
	"ghp_",	    "gho_",    "ghu_",	    "ghs_",	"ghr_",	    "github_pat_", "glpat-",
	"glptt-",   "glrt-",   "gldt-",	    "xoxa-",	"xoxb-",    "xoxe-",	   "xoxp-",
	"xoxr-",    "xoxs-",   "xapp-",	    "sk_live_", "sk_test_", "rk_live_",	   "rk_test_",
	"whsec_",   "sk-ant-", "sk-proj-",  "AIza",	"ya29.",    "GOCSPX-",	   "shpat_",
	"shpss_",   "dop_v1_", "dckr_pat_", "pypi-AgE", "glsa_",    "hvs.",	   "sq0atp-",
	"lin_api_", NULL
};

/* These begin ordinary names too, so a long run of letters and digits must follow. */
static const char *const weak_prefixes[] = { "sk-", "AKIA", "ASIA", "npm_", "hf_", "SG.", NULL };

/* The length of the first of @prefixes that @text begins with, or 0. */
static size_t prefix_len(struct slice text, const char *const *prefixes)
{
	for (; *prefixes; prefixes++) {
		size_t len = **prefixes == text.data[0] ? strlen(*prefixes) : 0;

		if (len && len < text.len && !memcmp(text.data, *prefixes, len))
			return len;
	}
	return 0;
}

static size_t run_len(struct slice text, size_t from, int (*is_member)(int))
{
	size_t at = from;

	while (at < text.len && is_member((u8)text.data[at]))
		at++;
	return at - from;
}

static int is_base64url(int c)
{
	return isalnum(c) || c == '-' || c == '_';
}

/* JSON in base64, then a dot. Without the dot it is more often a cursor for paging. */
static bool is_jwt(struct slice text, bool is_cut)
{
	size_t len;

	if (!prefix_len(text, WORDS("eyJ", "eyAi", "ewog")))
		return false;
	len = run_len(text, 0, is_base64url);
	if (len == text.len)
		return is_cut;
	while (len + 1 < text.len && text.data[len] == '=')
		len++;
	return text.data[len] == '.';
}

/* Telegram's: "bot", a number, a colon and the secret. */
static bool is_bot_token(struct slice text)
{
	size_t digits = prefix_len(text, WORDS("bot")) ? run_len(text, 3, isdigit) : 0;

	return digits && digits + 4 < text.len && text.data[3 + digits] == ':';
}

bool credential_is_token(struct slice text, bool is_cut)
{
	size_t prefix, rest;

	if (text.len < 5)
		return false;
	if (text.len > TOKEN_LOOKAHEAD) {
		text.len = TOKEN_LOOKAHEAD;
		is_cut = true;
	}
	if (is_jwt(text, is_cut) || is_bot_token(text))
		return true;
	if (!is_cut && text.len <= RANDOM_LEN / 2)
		return false;
	prefix = prefix_len(text, token_prefixes);
	if (prefix)
		return is_cut || text.len - prefix >= RANDOM_LEN / 2;
	prefix = prefix_len(text, weak_prefixes);
	rest = prefix ? run_len(text, prefix, isalnum) : 0;
	return rest >= RANDOM_LEN || (rest && is_cut && prefix + rest == text.len);
}

/* Digits, small letters and capitals keep alternating. Numbers, UUIDs and hashes do not count. */
static bool looks_random(struct slice text)
{
	size_t digit_runs = 0, case_changes = 0;
	bool is_hex = true;

	if (text.len < RANDOM_LEN)
		return false;
	for (size_t i = 0; i < text.len; i++) {
		u8 c = text.data[i], before = i ? text.data[i - 1] : 0;

		is_hex &= isxdigit(c) || c == '-';
		digit_runs += isdigit(c) && !isdigit(before);
		case_changes += isupper(c) && islower(before);
	}
	return !is_hex && (digit_runs >= 3 || case_changes + digit_runs > text.len / 5);
}

static bool is_number(struct slice text)
{
	return text.len && run_len(text, 0, isdigit) == text.len;
}

static bool is_slack_id(struct slice text, char kind)
{
	return text.len > 1 && text.data[0] == kind && !islower((u8)text.data[1]) &&
	       run_len(text, 0, isalnum) == text.len;
}

/* Segments that a secret follows, beside those that are named like one. */
static const char *const secret_paths[] = { "hook",	    "hooks",	  "webhook", "webhooks",
					    "interactions", "triggers",	  "reset",   "invite",
					    "invitations",  "verify",	  "confirm", "activate",
					    "unsubscribe",  "magic-link", NULL };

bool credential_is_segment(struct slice segment, const struct slice before[3])
{
	/* The webhooks of Slack, Teams and Zapier. */
	if ((slice_is(before[2], "services") && is_slack_id(before[1], 'T') &&
	     is_slack_id(before[0], 'B')) ||
	    slice_is(before[0], "IncomingWebhook") ||
	    (slice_is(before[2], "hooks") && slice_is(before[1], "catch")))
		return true;
	/* Discord's, whose ids are far longer than a row's number. */
	if (slice_is(before[1], "webhooks") && is_number(before[0]) && before[0].len > RANDOM_LEN)
		return true;
	return looks_random(segment) &&
	       (is_among(before[0], secret_paths) || is_among(before[1], secret_paths) ||
		credential_is_name(before[0]));
}
