// SPDX-License-Identifier: MIT
// An ordinary Node server to point the tools at. It knows nothing of them.
//
//   node examples/server.js [PORT]    listens on 127.0.0.1; by default on any free port
'use strict';

const http = require('http');

// Reports that stay reachable for a while outlive the young generation and cause major GCs.
const recentReports = [];

function buildReport() {
  const rows = Array.from({ length: 50000 }, (_, id) => ({ id, label: `row ${id}` }));

  recentReports.push(rows);
  if (recentReports.length > 8) recentReports.shift();
  return { rows: rows.length };
}

const routes = [
  [/^\/hello$/, () => ({ hello: 'world' })],
  [/^\/users\/(\d+)$/, (id) => ({ id: Number(id), name: `user ${id}` })],
  [/^\/slow$/, () => new Promise((resolve) => setTimeout(resolve, 50, { waited: true }))],
  [/^\/report$/, buildReport],
];

async function answer(path) {
  for (const [pattern, handler] of routes) {
    const match = pattern.exec(path);

    if (match) return [200, await handler(...match.slice(1))];
  }
  return [404, { error: 'no such route' }];
}

const server = http.createServer(async (request, response) => {
  const [status, body] = await answer(request.url.split('?')[0]);

  response.statusCode = status;
  response.setHeader('Content-Type', 'application/json');
  response.end(`${JSON.stringify(body)}\n`);
});

server.listen(Number(process.argv[2] || 0), '127.0.0.1', () => {
  console.log(`listening on http://127.0.0.1:${server.address().port}`);
});
