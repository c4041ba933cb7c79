// SPDX-License-Identifier: MIT-0
/*
 * Providers and their probes. A probe holds a reference to its provider, which is unloaded only
 * when it is collected, so no semaphore is read after it has gone.
 */
#include "native.h"

#include <probekit/provider.h>
#include <stdbool.h>

struct provider {
	PyObject base;
	struct pk_provider *provider;
	bool is_loaded;
};

struct probe {
	PyObject base;
	struct provider *owner;
	struct pk_probe *probe;
	const volatile uint16_t *semaphore; /* NULL until it is first tested after loading */
	Py_ssize_t count;
	enum pk_type types[PK_ARGS_MAX];
};

static bool is_enabled(struct probe *self)
{
	if (!self->semaphore && self->owner->is_loaded)
		self->semaphore = pk_probe_semaphore(self->probe);
	return self->semaphore && *self->semaphore;
}

/* Strings are only type-checked here. emit() encodes them, if a tracer is attached. */
static int convert(enum pk_type type, PyObject *value, uint64_t *bits)
{
	double real;

	if (type == PK_INT64) {
		*bits = PyLong_AsLongLong(value);
		return *bits == UINT64_MAX && PyErr_Occurred() ? -1 : 0;
	}
	if (type == PK_DOUBLE) {
		real = PyFloat_AsDouble(value);
		memcpy(bits, &real, sizeof(real));
		return real == -1 && PyErr_Occurred() ? -1 : 0;
	}
	if (PyUnicode_Check(value) || PyBytes_Check(value))
		return 0;
	PyErr_Format(PyExc_TypeError, "expected str or bytes, not %s", Py_TYPE(value)->tp_name);
	return -1;
}

static PyObject *encode(PyObject *text)
{
	if (PyBytes_Check(text))
		return Py_NewRef(text);
	return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

/* Drops the hit if memory runs out, because tracing must never raise an exception. */
static void emit(const struct probe *self, PyObject *const *values, uint64_t *args)
{
	PyObject *texts[PK_ARGS_MAX] = { 0 };
	Py_ssize_t i;

	for (i = 0; i < self->count; i++) {
		if (self->types[i] != PK_STRING)
			continue;
		texts[i] = encode(values[i]);
		if (!texts[i])
			break;
		args[i] = (uintptr_t)PyBytes_AS_STRING(texts[i]);
	}
	if (i == self->count)
		pk_probe_fire(self->probe, args);
	else
		PyErr_Clear();
	while (i--)
		Py_XDECREF(texts[i]);
}

/* Arguments are checked even when untraced, so that a mistake shows before a tracer attaches. */
static PyObject *probe_fire(PyObject *object, PyObject *const *values, Py_ssize_t count)
{
	struct probe *self = (struct probe *)object;
	uint64_t args[PK_ARGS_MAX];

	if (count != self->count)
		return PyErr_Format(PyExc_TypeError, "the probe takes %zd arguments, not %zd",
				    self->count, count);
	for (Py_ssize_t i = 0; i < count; i++) {
		if (convert(self->types[i], values[i], &args[i]))
			return NULL;
	}
	if (is_enabled(self))
		emit(self, values, args);
	Py_RETURN_NONE;
}

static PyObject *probe_enabled(PyObject *self, void *Py_UNUSED(closure))
{
	return Py_NewRef(is_enabled((struct probe *)self) ? Py_True : Py_False);
}

static void probe_free(PyObject *self)
{
	Py_XDECREF(((struct probe *)self)->owner);
	Py_TYPE(self)->tp_free(self);
}

static PyMethodDef probe_methods[] = {
	{ "fire", (PyCFunction)(void (*)(void))probe_fire, METH_FASTCALL,
	  "Hands the arguments to the tracers, if there are any." },
	{ 0 },
};

static PyGetSetDef probe_properties[] = {
	{ .name = "enabled", .get = probe_enabled, .doc = "Whether a tracer is attached." },
	{ 0 },
};

static PyTypeObject probe_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "probekit.Probe",
	.tp_doc = "A probe, as Provider.probe() makes it.",
	.tp_basicsize = sizeof(struct probe),
	.tp_dealloc = probe_free,
	.tp_methods = probe_methods,
	.tp_getset = probe_properties,
};

/* Raises the exception that corresponds to libprobekit's errno. */
static PyObject *refuse(const char *name)
{
	switch (errno) {
	case EINVAL:
		return PyErr_Format(
			PyExc_ValueError,
			"bad name or label for '%s'; use 1 to %d letters, digits, _ and -", name,
			PK_NAME_MAX);
	case EEXIST:
		return PyErr_Format(PyExc_ValueError, "'%s' exists; choose another name", name);
	case EBUSY:
		return PyErr_Format(PyExc_RuntimeError, "'%s' is late; add it before load()", name);
	case ENOSPC:
		return PyErr_Format(PyExc_ValueError, "more than %d probes; use another provider",
				    PK_PROBES_MAX);
	default:
		return PyErr_NoMemory();
	}
}

static int parse_type(PyObject *given, enum pk_type *type)
{
	if (given == (PyObject *)&PyLong_Type) {
		*type = PK_INT64;
	} else if (given == (PyObject *)&PyFloat_Type) {
		*type = PK_DOUBLE;
	} else if (given == (PyObject *)&PyUnicode_Type || given == (PyObject *)&PyBytes_Type) {
		*type = PK_STRING;
	} else {
		PyErr_Format(PyExc_TypeError, "bad type %R; use int, float, str or bytes", given);
		return -1;
	}
	return 0;
}

/* @args are the name and then the types. */
static int define_probe(struct probe *self, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", "function", NULL };
	PyObject *first = PyTuple_GetSlice(args, 0, 1);
	const char *name, *function = NULL;
	bool is_parsed = first && PyArg_ParseTupleAndKeywords(first, keywords, "s|$z:probe", names,
							      &name, &function);

	Py_XDECREF(first);
	if (!is_parsed)
		return -1;
	self->count = PyTuple_GET_SIZE(args) - 1;
	if (self->count > PK_ARGS_MAX) {
		PyErr_Format(PyExc_ValueError, "a probe takes at most %d arguments", PK_ARGS_MAX);
		return -1;
	}
	for (Py_ssize_t i = 0; i < self->count; i++) {
		if (parse_type(PyTuple_GET_ITEM(args, i + 1), &self->types[i]))
			return -1;
	}
	self->probe =
		pk_provider_add(self->owner->provider, function, name, self->types, self->count);
	if (!self->probe)
		refuse(name);
	return self->probe ? 0 : -1;
}

static PyObject *provider_probe(PyObject *self, PyObject *args, PyObject *keywords)
{
	struct probe *probe = (struct probe *)PyType_GenericAlloc(&probe_type, 0);

	if (!probe)
		return NULL;
	probe->owner = (struct provider *)Py_NewRef(self);
	if (define_probe(probe, args, keywords))
		Py_CLEAR(probe);
	return (PyObject *)probe;
}

static PyObject *provider_load(PyObject *object, PyObject *Py_UNUSED(args))
{
	struct provider *self = (struct provider *)object;

	self->is_loaded = !pk_provider_load(self->provider);
	return PyBool_FromLong(self->is_loaded);
}

static PyObject *provider_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	static char *names[] = { "", "module", NULL };
	const char *name, *module = NULL;
	struct provider *self;

	if (!PyArg_ParseTupleAndKeywords(args, keywords, "s|$z:Provider", names, &name, &module))
		return NULL;
	self = (struct provider *)type->tp_alloc(type, 0);
	if (!self)
		return NULL;
	self->provider = pk_provider_new(name, module);
	if (!self->provider) {
		refuse(name);
		Py_CLEAR(self);
	}
	return (PyObject *)self;
}

static void provider_free(PyObject *self)
{
	pk_provider_free(((struct provider *)self)->provider);
	Py_TYPE(self)->tp_free(self);
}

static PyMethodDef provider_methods[] = {
	{ "probe", (PyCFunction)(void (*)(void))provider_probe, METH_VARARGS | METH_KEYWORDS,
	  "probe(name, *types, function=None): adds a probe, before load()." },
	{ "load", provider_load, METH_NOARGS,
	  "Makes the probes visible to tracers. If it returns False, they do nothing." },
	{ 0 },
};

static PyTypeObject provider_type = {
	.ob_base = { PyObject_HEAD_INIT(NULL) 0 },
	.tp_name = "probekit.Provider",
	.tp_doc = "Provider(name, module=None): a set of USDT probes.",
	.tp_basicsize = sizeof(struct provider),
	.tp_new = provider_new,
	.tp_dealloc = provider_free,
	.tp_methods = provider_methods,
};

int add_provider_types(PyObject *module)
{
	if (PyModule_AddType(module, &provider_type))
		return -1;
	return PyModule_AddType(module, &probe_type);
}
