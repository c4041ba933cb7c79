// SPDX-License-Identifier: MIT-0
// Custom probes and spans. A semaphore is a typed array over the memory that a tracer raises, so
// until one does, nothing here calls into C.
'use strict';

const { addon, warn } = require('./addon');

/** @typedef {keyof typeof TYPES} Type */
/** @typedef {number | bigint | string} Value */

const ARGS_MAX = 12;
const NEVER_RAISED = new Uint16Array(1);

/** For each type: its enum pk_type, and a function that converts a value for the addon. */
const TYPES = {
  int: { code: 0, convert: BigInt },
  uint: { code: 1, convert: BigInt },
  double: { code: 2, convert: Number },
  string: { code: 3, convert: String },
};

/**
 * Loaded providers, kept here so that they are not garbage collected while traced.
 * @type {Set<Provider>}
 */
const loaded = new Set();

/** @param {unknown} name */
function checkName(name) {
  if (typeof name !== 'string' || !/^[\w-]{1,127}$/.test(name)) {
    throw new TypeError(`bad name '${String(name)}'; use 1 to 127 letters, digits, _ and -`);
  }
}

/** @param {Type[]} types */
function checkTypes(types) {
  const known = Object.keys(TYPES);

  if (!Array.isArray(types) || types.length > ARGS_MAX) {
    throw new TypeError(`bad types; give an array of at most ${ARGS_MAX}`);
  }
  for (const type of types) {
    if (!known.includes(type)) throw new TypeError(`bad type '${type}'; use ${known.join(', ')}`);
  }
}

class Probe {
  /** @param {string} name @param {Type[]} types */
  constructor(name, types) {
    this.name = name;
    this._types = types.map((type) => TYPES[type]);
    this._semaphore = NEVER_RAISED;
    /** @type {object | undefined} */
    this._handle = undefined;
    this._hasWarned = false;
  }

  /** Whether a tracer is attached. */
  get enabled() {
    return this._semaphore[0] !== 0;
  }

  /** @param {() => Value[]} [getArguments] runs only while a tracer is attached */
  fire(getArguments) {
    if (this._semaphore[0] !== 0) this._fire(getArguments);
  }

  /**
   * Never throws: this runs only while traced, and a tracer must not crash the application.
   * @param {() => Value[]} getArguments
   */
  _fire(getArguments = () => []) {
    try {
      const values = getArguments();

      if (!Array.isArray(values) || values.length !== this._types.length) {
        throw new TypeError(`its callback must return an array of ${this._types.length}`);
      }
      const converted = this._types.map((type, i) => type.convert(values[i]));

      // The callback may have closed the provider.
      if (addon && this._handle) addon.fireProbe(this._handle, ...converted);
    } catch (error) {
      if (!this._hasWarned) warn(`probe ${this.name} is dropping hits`, error);
      this._hasWarned = true;
    }
  }
}

class Provider {
  /** @param {string} name */
  constructor(name) {
    checkName(name);
    this.name = name;
    /** @type {Map<string, Probe>} */
    this._probes = new Map();
    /** @type {object | undefined} */
    this._handle = undefined;
  }

  /** @param {string} name @param {Type[]} types */
  addProbe(name, types = []) {
    checkName(name);
    checkTypes(types);
    if (this._probes.has(name)) throw new Error(`probe ${name} exists; choose another name`);
    if (loaded.has(this)) throw new Error(`${this.name} is loaded; add probes before load()`);
    const probe = new Probe(name, types);

    this._probes.set(name, probe);
    return probe;
  }

  /** Makes the probes visible to tracers. On failure it warns and returns false. */
  load() {
    if (addon && !loaded.has(this)) {
      try {
        this._load(addon);
      } catch (error) {
        this.close();
        warn(`provider ${this.name} is off`, error);
      }
    }
    return loaded.has(this);
  }

  /** @param {Addon} native */
  _load(native) {
    this._handle = native.newProvider(this.name);
    for (const probe of this._probes.values()) {
      const codes = Uint32Array.from(probe._types, (type) => type.code);

      probe._handle = native.addProbe(this._handle, probe.name, codes);
    }
    native.loadProvider(this._handle);
    for (const probe of this._probes.values()) {
      probe._semaphore = native.probeSemaphore(probe._handle) || NEVER_RAISED;
    }
    loaded.add(this);
  }

  /** Undoes load(). The probes can still be fired, and do nothing. */
  close() {
    for (const probe of this._probes.values()) {
      probe._semaphore = NEVER_RAISED;
      probe._handle = undefined;
    }
    if (addon && this._handle) addon.closeProvider(this._handle);
    this._handle = undefined;
    loaded.delete(this);
  }
}

const spanSemaphore = (addon && addon.spanSemaphore) || NEVER_RAISED;
const UNTRACED = Object.freeze({ end() {} });

/**
 * @param {string} name
 * @returns {{end(): void}} only the first end() counts
 */
function beginSpan(name) {
  if (typeof name !== 'string') throw new TypeError('bad name of a span; give a string');
  if (spanSemaphore[0] === 0 || !addon) return UNTRACED;
  return { end: addon.endSpan.bind(undefined, addon.beginSpan(name)) };
}

/**
 * Times work() until it returns or throws; if it returns a Promise, until that settles.
 * @template T
 * @param {string} name
 * @param {() => T} work
 * @returns {T}
 */
function span(name, work) {
  const begun = beginSpan(name);
  /** @type {any} */
  let result;

  if (begun === UNTRACED) return work();
  try {
    result = work();
  } finally {
    if (!(result instanceof Promise)) begun.end();
  }
  // A new promise, since a handler on the old one would hide a rejection that nobody handles.
  return result instanceof Promise ? result.finally(begun.end) : result;
}

module.exports = { Provider, beginSpan, span };
