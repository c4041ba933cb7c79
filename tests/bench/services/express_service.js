// Usage: node express_service.js PORT
'use strict';

const express = require('express');

function work(rounds) {
  let sum = 0;

  for (let i = 0; i < rounds; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

express()
  .get('/empty', (request, response) => response.send('ok'))
  .get('/busy/:rounds', (request, response) => response.send(String(work(Number(request.params.rounds)))))
  .listen(Number(process.argv[2]), '127.0.0.1', () => console.log('ready', process.pid));
