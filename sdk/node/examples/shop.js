// SPDX-License-Identifier: MIT-0
// Sells something ten times a second. Watch it with
//   probesnoop -p PID shop:sold -a int,str
//   spanlat -p PID checkout
'use strict';

const { setTimeout: sleep } = require('timers/promises');
const { Provider, span } = require('probekit');

const shop = new Provider('shop');
const sold = shop.addProbe('sold', ['int', 'string']);
let orders = 0;

shop.load();
console.log(`ready: PID ${process.pid}`);
setInterval(async () => {
  const order = ++orders;

  await span('checkout', () => sleep(5));
  sold.fire(() => [order, JSON.stringify({ item: 'tea' })]);
}, 100);
