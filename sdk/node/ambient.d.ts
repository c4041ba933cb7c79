// SPDX-License-Identifier: MIT-0
// For the type checker: the addon, and the little of Node that the package uses.

interface NodeProbe {
  semaphore: Uint16Array;
  fire(fd: number, port: number, remote: string, buffered: number, ...request: string[]): void;
}

type NodeProbeName =
  | `http__${'server' | 'client'}__${'request' | 'response'}`
  | 'net__server__connection'
  | 'net__stream__end';

interface Addon extends Record<NodeProbeName, NodeProbe> {
  newProvider(name: string): object;
  addProbe(provider: object, name: string, types: Uint32Array): object;
  loadProvider(provider: object): void;
  closeProvider(provider: object): void;
  probeSemaphore(probe: object | undefined): Uint16Array | undefined;
  fireProbe(probe: object, ...values: (bigint | number | string)[]): void;
  spanSemaphore: Uint16Array | undefined;
  beginSpan(name: string): ArrayBuffer;
  endSpan(span: ArrayBuffer): void;
  watchCollections(): void;
}

interface ChannelMessage {
  socket: import('net').Socket;
  request: {
    method: string;
    url: string;
    path: string;
    headers: Record<string, string | undefined>;
    socket: import('net').Socket | null;
  };
}

declare const process: { emitWarning(message: string, type: string): void };

declare module '*.node';

declare module 'diagnostics_channel' {
  function subscribe(name: string, listener: (message: ChannelMessage) => void): void;
}

declare module 'net' {
  class Socket {
    _handle: { fd?: number } | null;
    connecting: boolean;
    remoteAddress?: string;
    remotePort?: number;
    writableLength: number;
    end(...args: unknown[]): this;
    prependOnceListener(event: string, listener: () => void): this;
  }
}
