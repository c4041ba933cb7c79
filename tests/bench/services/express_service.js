// Usage: node express_service.js PORT
'use strict';

const express = require('express');

function work(rounds) {
  let sum = 0;

  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function millisecondsFor(rounds) {
  const start = process.hrtime.bigint();

  work(rounds);
  return Number(process.hrtime.bigint() - start) / 1e6;
}

const roundsPerMs = Math.round(1e6 / Math.min(...Array.from({ length: 50 }, () => millisecondsFor(1e6))));

express()
  .get('/empty', (request, response) => response.send('ok'))
  .get('/busy', (request, response) => response.send(String(work(roundsPerMs))))
  .listen(Number(process.argv[2]), '127.0.0.1', () => console.log('ready', process.pid));
