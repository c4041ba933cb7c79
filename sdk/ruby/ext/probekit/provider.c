// SPDX-License-Identifier: MIT-0
/*
 * Providers and tracepoints, through libprobekit. Nothing here releases the GVL, so no thread fires
 * a probe while another frees it.
 */
#include "native.h"

#include <dlfcn.h>
#include <errno.h>
#include <probekit/provider.h>
#include <stdbool.h>
#include <string.h>

#define DECLARE(name) __typeof__(pk_##name) *name
#define RESOLVE(handle, name) (library.name = dlsym(handle, "pk_" #name))

static struct {
	DECLARE(provider_new);
	DECLARE(provider_add);
	DECLARE(provider_load);
	DECLARE(provider_free);
	DECLARE(probe_semaphore);
	DECLARE(probe_fire);
} library;

struct tracepoint {
	const volatile uint16_t *semaphore; /* NULL unless its provider is loaded */
	struct pk_probe *probe;
	enum pk_type types[PK_ARGS_MAX];
	int count;
};

static void free_provider(void *provider)
{
	library.provider_free(provider);
}

static const rb_data_type_t provider_type = {
	.wrap_struct_name = "Probekit::Provider",
	.function.dfree = free_provider,
};

static const rb_data_type_t tracepoint_type = {
	.wrap_struct_name = "Probekit::Tracepoint",
	.function.dfree = RUBY_TYPED_DEFAULT_FREE,
};

static bool open_library(void)
{
	void *handle;

	if (library.probe_fire)
		return true;
	handle = dlopen("libprobekit.so.0", RTLD_NOW);
	return handle && RESOLVE(handle, provider_new) && RESOLVE(handle, provider_add) &&
	       RESOLVE(handle, provider_load) && RESOLVE(handle, provider_free) &&
	       RESOLVE(handle, probe_semaphore) && RESOLVE(handle, probe_fire);
}

static const char *text_of(VALUE object, const char *variable)
{
	VALUE text = rb_iv_get(object, variable);

	return NIL_P(text) ? NULL : StringValueCStr(text);
}

static struct tracepoint *tracepoint_of(VALUE self)
{
	return rb_check_typeddata(self, &tracepoint_type);
}

static VALUE tracepoint_allocate(VALUE class)
{
	return rb_data_typed_object_zalloc(class, sizeof(struct tracepoint), &tracepoint_type);
}

static int tracepoint_add(VALUE self, struct pk_provider *provider)
{
	struct tracepoint *point = tracepoint_of(self);
	VALUE types = rb_iv_get(self, "@types");

	for (point->count = 0; point->count < PK_ARGS_MAX; point->count++) {
		VALUE type = rb_ary_entry(types, point->count);

		if (NIL_P(type))
			break;
		point->types[point->count] = type == rb_cString ? PK_STRING :
					     type == rb_cFloat	? PK_DOUBLE :
								  PK_INT64;
	}
	point->probe = library.provider_add(provider, text_of(self, "@function"),
					    text_of(self, "@name"), point->types, point->count);
	return point->probe ? 0 : -errno;
}

static bool is_enabled(const struct tracepoint *point)
{
	return point->semaphore && *point->semaphore;
}

static VALUE tracepoint_is_enabled(VALUE self)
{
	return is_enabled(tracepoint_of(self)) ? Qtrue : Qfalse;
}

static bool pack_integer(VALUE value, uint64_t *arg)
{
	int sign;

	if (!RB_INTEGER_TYPE_P(value))
		return false;
	sign = rb_integer_pack(value, arg, 1, sizeof(*arg), 0,
			       INTEGER_PACK_NATIVE_BYTE_ORDER | INTEGER_PACK_2COMP);
	return abs(sign) < 2 && (sign < 0) == ((int64_t)*arg < 0);
}

static bool pack_float(VALUE value, uint64_t *arg)
{
	double number;

	if (!RB_FLOAT_TYPE_P(value) && !FIXNUM_P(value))
		return false;
	number = NUM2DBL(value);
	memcpy(arg, &number, sizeof(number));
	return true;
}

/* Makes a @copy, because a string that shares another's bytes may not be NUL-terminated. */
static bool pack_string(VALUE value, uint64_t *arg, volatile VALUE *copy)
{
	if (SYMBOL_P(value))
		value = rb_sym2str(value);
	if (!RB_TYPE_P(value, T_STRING))
		return false;
	*copy = rb_str_new(RSTRING_PTR(value), RSTRING_LEN(value));
	*arg = (uintptr_t)RSTRING_PTR(*copy);
	return true;
}

static VALUE tracepoint_fire(int count, VALUE *values, VALUE self)
{
	const struct tracepoint *point = tracepoint_of(self);
	volatile VALUE copies[PK_ARGS_MAX]; /* on the stack, where the collector sees them */
	uint64_t args[PK_ARGS_MAX];
	bool fits = count == point->count;

	if (!is_enabled(point))
		return Qfalse;
	for (int i = 0; fits && i < count; i++) {
		if (point->types[i] == PK_STRING)
			fits = pack_string(values[i], &args[i], &copies[i]);
		else if (point->types[i] == PK_DOUBLE)
			fits = pack_float(values[i], &args[i]);
		else
			fits = pack_integer(values[i], &args[i]);
	}
	if (fits)
		library.probe_fire(point->probe, args);
	else
		rb_funcall(self, rb_intern("drop"), 0);
	return fits ? Qtrue : Qfalse;
}

static VALUE provider_allocate(VALUE class)
{
	return TypedData_Wrap_Struct(class, &provider_type, NULL);
}

static VALUE provider_withdraw(VALUE self, VALUE points)
{
	for (long i = 0; i < RARRAY_LEN(points); i++)
		tracepoint_of(RARRAY_AREF(points, i))->semaphore = NULL;
	if (DATA_PTR(self))
		free_provider(DATA_PTR(self));
	DATA_PTR(self) = NULL;
	return Qnil;
}

/* Returns nil, or the reason why tracers will not see @points. */
static VALUE provider_publish(VALUE self, VALUE points)
{
	struct pk_provider *provider;
	int err;

	if (!open_library())
		return rb_str_new_cstr(dlerror());
	provider_withdraw(self, points);
	provider = library.provider_new(text_of(self, "@name"), text_of(self, "@module_name"));
	err = provider ? 0 : -errno;
	DATA_PTR(self) = provider;
	for (long i = 0; !err && i < RARRAY_LEN(points); i++)
		err = tracepoint_add(RARRAY_AREF(points, i), provider);
	if (!err)
		err = library.provider_load(provider);
	for (long i = 0; !err && i < RARRAY_LEN(points); i++) {
		struct tracepoint *point = tracepoint_of(RARRAY_AREF(points, i));

		point->semaphore = library.probe_semaphore(point->probe);
	}
	return err ? rb_str_new_cstr(strerror(-err)) : Qnil;
}

void define_providers(VALUE probekit)
{
	VALUE provider = rb_define_class_under(probekit, "Provider", rb_cObject);
	VALUE tracepoint = rb_define_class_under(probekit, "Tracepoint", rb_cObject);

	rb_define_alloc_func(provider, provider_allocate);
	rb_undef_method(provider, "initialize_copy");
	rb_define_const(provider, "MAX_TRACEPOINTS", INT2FIX(PK_PROBES_MAX));
	rb_define_private_method(provider, "publish", provider_publish, 1);
	rb_define_private_method(provider, "withdraw", provider_withdraw, 1);

	rb_define_alloc_func(tracepoint, tracepoint_allocate);
	rb_undef_method(tracepoint, "initialize_copy");
	rb_define_const(tracepoint, "MAX_ARGUMENTS", INT2FIX(PK_ARGS_MAX));
	rb_define_method(tracepoint, "enabled?", tracepoint_is_enabled, 0);
	rb_define_method(tracepoint, "fire", tracepoint_fire, -1);
}
