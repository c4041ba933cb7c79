#!/usr/bin/env bats
# --why on nginx as a proxy.

# bats file_tags=alone

load ../lib/helpers
load ../lib/incident
load ../lib/loops

setup() {
	require_tracing
	start_downstream
	PORT=$(free_port)
	cat >"$BATS_TEST_TMPDIR/nginx.conf" <<-EOF
		daemon off; master_process off; pid nginx.pid;
		events {}
		http {
			access_log off;
			client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
			scgi_temp_path .; uwsgi_temp_path .;
			server {
				listen 127.0.0.1:$PORT;
				location / { proxy_pass http://127.0.0.1:$HTTP_PORT; }
			}
		}
	EOF
	start_listener nginx -p "$BATS_TEST_TMPDIR" -c nginx.conf -e stderr
}

@test "nginx: a slow upstream, with a new connection for each request" {
	stage /rates,5,13 /taxes,5,13
	assert_cause /rates /rates call ''
	assert_cause_has '.call | [.peer, .route]' "[\"127.0.0.1:$HTTP_PORT\", \"/rates\"]"
	assert_json 'of("cause") | map(select(.key.role == "server" and .call.route)) |
		(map(select(.call.route == .key.route).operations) | add) >= 0.95 * 130'
}

@test "nginx: a slow client and a slow upstream at once" {
	stage /upload,2,13,0,90
	output=$(causes /upload)
	# The client stalls for 90 ms, and the upstream takes 30 ms.
	assert_json '.[0][:2] | map(.part)' '["peer", "call"]'
	assert_json '.[0] | (.[0].share - 0.75 | fabs) <= 0.1 and (.[1].share - 0.25 | fabs) <= 0.1'
}
