/* SPDX-License-Identifier: MIT-0 */
/* probekit._native. Its interface is written out, with types, in probekit/_inert.py. */
#ifndef PROBEKIT_PYTHON_NATIVE_H
#define PROBEKIT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* Adds Provider and Probe. Returns 0, or -1 with an exception set. */
int add_provider_types(PyObject *module);

#endif
