// SPDX-License-Identifier: MIT-0
// Loads the native addon. If that fails the application still runs, and its probes do nothing.
'use strict';

/** @param {string} what @param {unknown} error */
function warn(what, error) {
  const cause = error instanceof Error ? error.message.split('\n')[0] : 'not an Error';

  process.emitWarning(`${what}: ${cause}`, 'ProbekitWarning');
}

/** @returns {Addon | undefined} */
function load() {
  try {
    return require('./probekit.node');
  } catch (error) {
    warn('probes are off until `npm rebuild probekit` succeeds', error);
    return undefined;
  }
}

module.exports = { addon: load(), warn };
