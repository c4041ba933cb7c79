// SPDX-License-Identifier: MIT
/* What is hidden in URLs and headers, and what is not. */
#include "unit.h"

#include <stdio.h>

#include "proto/http/redact.h"

#define JWT "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiJib2IifQ.c2ln-_x"

static void check(const char *header, const char *text, bool is_cut, enum redaction redaction,
		  const char *expected)
{
	struct buf out = {};

	redact(&out, header, (struct slice){ text, strlen(text) }, is_cut, redaction);
	assert_buf(&out, expected ?: text);
}

static void check_names(const char *names, const char *value)
{
	for (size_t len; (len = strcspn(names, " ")); names += len + !!names[len]) {
		char url[128], expected[128];

		snprintf(url, sizeof(url), "/a?x=1&%.*s=v&y=2", (int)len, names);
		snprintf(expected, sizeof(expected), "/a?x=1&%.*s=%s&y=2", (int)len, names, value);
		check(NULL, url, false, REDACT_SECRETS, expected);
	}
}

TEST(names_of_credentials_in_any_spelling)
{
	check_names("token access_token accessToken ACCESSTOKEN aCcEsS_tOkEn %74oken %2574oken "
		    "access%5Ftoken csrfmiddlewaretoken client_secret password PaSsWoRd PassWord "
		    "user[password] user%5Bpassword%5D password2 passwd pwd pass pAsS key KEY kEy "
		    "api_key api-key apikey apiKey APIKey mapsKey AWSAccessKeyId signature sig "
		    "X-Amz-Signature X-Amz-Credential X-Amz-Security-Token session sessionId sid "
		    "JSESSIONID PHPSESSID code CODE auth_code authCode code_verifier auth "
		    "authorization oauth_verifier otp jwt SAMLResponse secretary_token "
		    "ticket Ticket service_ticket proxyTicket sso_ticket login_ticket pgtIou pgtId "
		    "SAMLart wresult nonce _wpnonce g-recaptcha-response login_hash magic_link "
		    "invite unlock_code resourcekey rlkey hdnts tkn psk card_number",
		    "*");
}

TEST(innocent_names_stay)
{
	check_names(
		"keyword keywords keyWord keyboard monkey turkey hotkey author authors authority "
		"zipcode zipCode country_code status_code barcode encode design signal passenger "
		"compass bypass side secretary possession tokenizer max_tokens maxTokens "
		"token_type sort_key sortKey X-Amz-SignedHeaders shipping q id page "
		"ticket_id tickets support_ticket hash commit_hash annonce path invite_count",
		"v");
}

TEST(secrets_wherever_they_stand)
{
	static const char *const cases[][2] = {
		{ "/a#access_token=s&state=1", "/a#access_token=*&state=1" },
		{ "/a?token=s#top", "/a?token=*#top" },
		{ "/a;jsessionid=s/b;v=1?x=1", "/a;jsessionid=*/b;v=1?x=1" },
		{ "/a?x=1;token=s;y=2", "/a?x=1;token=*;y=2" },
		{ "/a?password=s;s/s?s==&y=2", "/a?password=*&y=2" },
		{ "/a?token=s%26x%3Ds", "/a?token=*" },
		{ "http://bob:s@host/a", "http://bob:*@host/a" },
		{ "http://bob:s@s:s@host:80", "http://bob:*@host:80" },
		{ "http://bob:s/s#s@host/a", "http://bob:*@host/a" },
		{ "bob:s@host:443", "bob:*@host:443" },
		{ "/a?u=http://bob:s@h/b?key=s&x=1", "/a?u=http://bob:*@h/b?key=*&x=1" },
		{ "/a?u=http%3A%2F%2Fbob%3As%40h", "/a?u=http%3A%2F%2Fbob%3A*%40h" },
		{ "/a?u=%2Fb%3Fcode%3Ds%26x%3D1&y=2", "/a?u=%2Fb%3Fcode%3D*%26x%3D1&y=2" },
		{ "/a?u=%252Fb%253Ftoken%253Ds", "/a?u=%252Fb%253Ftoken%253D*" },
		{ "/a?v={\"password\":\"s\\\"s\",\"x\":1}", "/a?v={\"password\":\"*\",\"x\":1}" },
		{ "/a?v=%7B%22pwd%22%3A%22s%22%7D", "/a?v=%7B%22pwd%22%3A%22*%22%7D" },
		{ "/a/" JWT "/b?t=" JWT "&" JWT, "/a/*/b?t=*&*" },
		{ "/a?h=Bearer%20" JWT, "/a?h=Bearer%20*" },
		{ "/bot123:s/getMe", "/*/getMe" },
		{ "/a/ghp_ssssssssssssssss?t=xoxb-1-2-ssssssss", "/a/*?t=*" },
		{ "/a/AKIASSSSSSSSSSSSSSSS/sk-ssssssssssssssssssss", "/a/*/*" },
		{ "https://ghp_ssssssssssssssss@host/", "https://*@host/" },
		{ "/services/T0A/B0B/ssss", "/services/T0A/B0B/*" },
		{ "/api/webhooks/123456789012345678/s-s", "/api/webhooks/123456789012345678/*" },
		{ "/reset-password/s1Ss2sSs3sssSs4s", "/reset-password/*" },
		{ "/users/7/123e4567-e89b-12d3-a456-426614174000/9fceb02d9fceb02d" },
		{ "/sessions/123e4567-e89b-12d3-a456-426614174000" },
		{ "/token/refresh/webhooks/12/deliveries" },
		{ "/sk-sk/sk-telecom-annual-report/ASIA-PACIFIC/surveyJs.min.js" },
		{ "http://host:80/u/bob@example.com?cursor=eyJpZCI6MTAwfQ&token=" },
		{ "http://[::1]:80/a@b" },
		{ "host:443" },
		{ "" },
	};

	array_for_each(pair, cases) {
		check(NULL, (*pair)[0], false, REDACT_SECRETS, (*pair)[1]);
		check(NULL, (*pair)[0], false, REDACT_NOTHING, NULL);
	}
}

TEST(a_secret_that_was_cut)
{
	check(NULL, "/a?token=s", true, REDACT_SECRETS, "/a?token=*");
	check(NULL, "http://bob:123", true, REDACT_SECRETS, "http://bob:*");
	check(NULL, "http://host:123", false, REDACT_SECRETS, NULL);
	check(NULL, "/a/eyJhbGci", true, REDACT_SECRETS, "/a/*");
	check(NULL, "/a/ghp_sss", true, REDACT_SECRETS, "/a/*");
}

TEST(redact_hides_values_and_secrets)
{
	check(NULL, "http://bob:s@h/" JWT ";a=s;s/b?c=s&s#s", false, REDACT_VALUES,
	      "http://bob:*@h/*;a=*;*/b?c=*&*");
	check("Content-Type", "text/html; charset=utf-8", false, REDACT_VALUES, NULL);
}

TEST(headers)
{
	check("authorization", "Basic czpz", false, REDACT_SECRETS, "Basic *");
	check("Proxy-Authorization", "sss", false, REDACT_SECRETS, "*");
	check("Cookie", "a=s; b=s", false, REDACT_SECRETS, "*");
	check("Set-Cookie", "a=s; Path=/", false, REDACT_VALUES, "*");
	check("X-Api-Key", "s s", false, REDACT_SECRETS, "*");
	check("Cookie", "a=s", false, REDACT_NOTHING, NULL);
	check("Location", "//bob:s@h/?code=s", false, REDACT_SECRETS, "//bob:*@h/?code=*");
	check("X-Forwarded-User", JWT, false, REDACT_SECRETS, "*");
	check("X-Request-Id", "123e4567-e89b-12d3-a456-426614174000", false, REDACT_SECRETS, NULL);
	check("Date", "Tue, 29 Dec 2026 14:44:11 GMT", false, REDACT_SECRETS, NULL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_of_credentials_in_any_spelling),
		cmocka_unit_test(innocent_names_stay),
		cmocka_unit_test(secrets_wherever_they_stand),
		cmocka_unit_test(a_secret_that_was_cut),
		cmocka_unit_test(redact_hides_values_and_secrets),
		cmocka_unit_test(headers),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
