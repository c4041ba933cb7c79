// SPDX-License-Identifier: MIT-0
// node -r probekit/preload: fires the probes that Node had until version 18.
'use strict';

const { subscribe } = require('diagnostics_channel');
const { Socket } = require('net');
const { addon, warn } = require('./addon');

/** @typedef {[fd: number, port: number, remote: string]} Identity */

/**
 * Each socket's last known identity, because a closing socket loses its descriptor.
 * @type {WeakMap<Socket, Identity>}
 */
const identities = new WeakMap();

/** @param {Socket} socket @returns {Identity} */
function identify(socket) {
  const fd = socket._handle ? socket._handle.fd : -1;

  if (fd === undefined || fd < 0) return identities.get(socket) || [-1, 0, ''];
  const known = identities.get(socket);

  if (known && known[0] === fd && known[1]) return known;
  /** @type {Identity} */
  const identity = [fd, socket.remotePort || 0, socket.remoteAddress || ''];

  identities.set(socket, identity);
  return identity;
}

/** @param {NodeProbe} probe */
function isEnabled(probe) {
  return probe.semaphore[0] !== 0;
}

/** @param {NodeProbe} probe @param {Socket | null} socket @param {string[]} request */
function fire(probe, socket, ...request) {
  if (socket) probe.fire(...identify(socket), socket.writableLength, ...request);
}

/**
 * @param {string} channel
 * @param {NodeProbe} probe
 * @param {(probe: NodeProbe, message: ChannelMessage) => void} report
 */
function relay(channel, probe, report) {
  subscribe(channel, (message) => {
    if (isEnabled(probe)) report(probe, message);
  });
}

/** @param {NodeProbe} probe @param {ChannelMessage} message */
function reportSocket(probe, { socket }) {
  fire(probe, socket);
}

/** @param {NodeProbe} probe @param {ChannelMessage} message */
function reportServerRequest(probe, { request, socket }) {
  fire(probe, socket, request.method, request.url, request.headers['x-forwarded-for'] || '');
}

/**
 * Waits for the connection: a tracer matches the response by the socket's descriptor and peer.
 * @param {NodeProbe} probe @param {ChannelMessage} message
 */
function reportClientRequest(probe, { request }) {
  const { socket } = request;
  const report = () => fire(probe, socket, request.method, request.path);

  if (socket && socket.connecting) socket.prependOnceListener('connect', report);
  else report();
}

/** @param {NodeProbe} probe @param {ChannelMessage} message */
function reportClientResponse(probe, { request }) {
  fire(probe, request.socket);
}

/**
 * Wraps Socket.end(), because no diagnostics channel reports it.
 * @param {NodeProbe} probe
 */
function relayStreamEnd(probe) {
  const original = Socket.prototype.end;

  /** @param {unknown[]} args */
  Socket.prototype.end = function end(...args) {
    const result = original.apply(this, args);

    if (isEnabled(probe)) fire(probe, this);
    return result;
  };
}

/** @param {Addon} native */
function restore(native) {
  relay('http.server.request.start', native.http__server__request, reportServerRequest);
  relay('http.server.response.finish', native.http__server__response, reportSocket);
  relay('http.client.request.start', native.http__client__request, reportClientRequest);
  relay('http.client.response.finish', native.http__client__response, reportClientResponse);
  relay('net.server.socket', native.net__server__connection, reportSocket);
  relayStreamEnd(native.net__stream__end);
  try {
    native.watchCollections();
  } catch (error) {
    warn('the GC probes are off', error);
  }
}

if (addon) restore(addon);
