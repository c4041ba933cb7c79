// SPDX-License-Identifier: MIT-0
/* Spans and requests. Their probes are compiled in here, so they need no libprobekit. */
#include "native.h"

#include <probekit/http.h>
#include <probekit/span.h>

static const rb_data_type_t request_type = {
	.wrap_struct_name = "Probekit::Request",
	.function.dfree = RUBY_TYPED_DEFAULT_FREE,
};

static VALUE spans_are_enabled(VALUE self)
{
	return *pk_span_semaphore() ? Qtrue : Qfalse;
}

static VALUE span_run(VALUE unused)
{
	return rb_yield_values(0);
}

static VALUE span_end(VALUE span)
{
	pk_span_end((struct pk_span *)span);
	return Qnil;
}

static VALUE span_around(VALUE self, VALUE name)
{
	struct pk_span span;
	VALUE result;

	/* Checked even when untraced, so that a mistake shows before a tracer attaches. */
	if (SYMBOL_P(name))
		name = rb_sym2str(name);
	StringValue(name);
	if (!*pk_span_semaphore())
		return span_run(Qnil);

	name = rb_str_new_frozen(name); /* the block may change the original */
	span = pk_span_begin(RSTRING_PTR(name), RSTRING_LEN(name));
	result = rb_ensure(span_run, Qnil, span_end, (VALUE)&span);
	RB_GC_GUARD(name);
	return result;
}

static VALUE requests_are_enabled(VALUE class)
{
	return *pk_http_semaphore() ? Qtrue : Qfalse;
}

static VALUE request_allocate(VALUE class)
{
	return rb_data_typed_object_zalloc(class, sizeof(struct pk_http), &request_type);
}

/* The collector may move a string, so the result is good only until the next allocation. */
static const char *bytes_of(VALUE text, size_t *length)
{
	Check_Type(text, T_STRING);
	*length = RSTRING_LEN(text);
	return RSTRING_PTR(text);
}

static struct pk_http_request describe(VALUE self)
{
	struct pk_http_request request = { .bytes = NUM2ULL(rb_iv_get(self, "@bytes")) };

	request.method = bytes_of(rb_iv_get(self, "@method"), &request.method_length);
	request.url = bytes_of(rb_iv_get(self, "@url"), &request.url_length);
	request.peer = bytes_of(rb_iv_get(self, "@peer"), &request.peer_length);
	return request;
}

static VALUE request_fire_begin(VALUE self)
{
	struct pk_http *http = rb_check_typeddata(self, &request_type);
	struct pk_http_request request = describe(self);

	*http = pk_http_begin(PK_HTTP_SERVER, &request);
	return Qnil;
}

static VALUE request_fire_end(VALUE self, VALUE status, VALUE route, VALUE bytes)
{
	struct pk_http_response response = { .status = NUM2UINT(status), .bytes = NUM2ULL(bytes) };
	struct pk_http_request request = describe(self);

	response.route = bytes_of(route, &response.route_length);
	pk_http_end(rb_check_typeddata(self, &request_type), &request, &response);
	return Qnil;
}

void define_timing(VALUE probekit)
{
	VALUE request = rb_define_class_under(probekit, "Request", rb_cObject);

	rb_define_singleton_method(probekit, "span", span_around, 1);
	rb_define_singleton_method(probekit, "spans_enabled?", spans_are_enabled, 0);

	rb_define_alloc_func(request, request_allocate);
	rb_define_singleton_method(request, "enabled?", requests_are_enabled, 0);
	rb_define_private_method(request, "fire_begin", request_fire_begin, 0);
	rb_define_private_method(request, "fire_end", request_fire_end, 3);
}
