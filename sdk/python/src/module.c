// SPDX-License-Identifier: MIT-0
/* The extension's entry point, and its span and request probes. A handle is (start, id). */
#include "native.h"

#include <probekit/http.h>
#include <probekit/span.h>

static PyObject *span_begin(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct pk_span span;
	const char *name;
	Py_ssize_t length;

	if (!PyArg_ParseTuple(args, "y#", &name, &length))
		return NULL;
	span = pk_span_begin(name, length);
	return Py_BuildValue("KK", span.start, span.id);
}

static PyObject *span_end(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct pk_span span;

	if (!PyArg_ParseTuple(args, "(KK)y#", &span.start, &span.id, &span.name, &span.length))
		return NULL;
	pk_span_end(&span);
	Py_RETURN_NONE;
}

static PyObject *http_begin(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct pk_http_request request = { 0 };
	struct pk_http http;

	if (!PyArg_ParseTuple(args, "y#y#", &request.method, &request.method_length, &request.url,
			      &request.url_length))
		return NULL;
	http = pk_http_begin(PK_HTTP_SERVER, &request);
	return Py_BuildValue("KK", http.start, http.id);
}

static PyObject *http_end(PyObject *Py_UNUSED(module), PyObject *args)
{
	struct pk_http http = { .role = PK_HTTP_SERVER };
	struct pk_http_response response;
	struct pk_http_request request;

	if (!PyArg_ParseTuple(args, "(KK)(y#y#y#K)(Iy#K)", &http.start, &http.id, &request.method,
			      &request.method_length, &request.url, &request.url_length,
			      &request.peer, &request.peer_length, &request.bytes, &response.status,
			      &response.route, &response.route_length, &response.bytes))
		return NULL;
	pk_http_end(&http, &request, &response);
	Py_RETURN_NONE;
}

/* Python never unloads an extension, so the view cannot outlive the memory. */
static int add_semaphore(PyObject *module, const char *name, const volatile uint16_t *semaphore)
{
	PyObject *bytes =
		PyMemoryView_FromMemory((char *)semaphore, sizeof(*semaphore), PyBUF_READ);
	PyObject *view = bytes ? PyObject_CallMethod(bytes, "cast", "s", "H") : NULL;
	int err = PyModule_AddObjectRef(module, name, view);

	Py_XDECREF(view);
	Py_XDECREF(bytes);
	return err;
}

static PyMethodDef functions[] = {
	{ "span_begin", span_begin, METH_VARARGS, NULL },
	{ "span_end", span_end, METH_VARARGS, NULL },
	{ "http_begin", http_begin, METH_VARARGS, NULL },
	{ "http_end", http_end, METH_VARARGS, NULL },
	{ 0 },
};

static PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "probekit._native",
	.m_size = -1,
	.m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (module &&
	    (add_provider_types(module) || add_semaphore(module, "spans", pk_span_semaphore()) ||
	     add_semaphore(module, "requests", pk_http_semaphore())))
		Py_CLEAR(module);
	return module;
}
