// Usage: sites.js MODE ROUNDS. Functions whose shares of the bytes are known.
'use strict';
const { spawnSync } = require('child_process');
const { Worker, isMainThread, workerData } = require('worker_threads');
const { serve } = require('./protocol.js');

const [mode, rounds] = isMainThread ? [process.argv[2], Number(process.argv[3])] : workerData;
const TENURED = 100000;
const ring = new Array(64).fill(null);
let turn = 0;
let seed = 1;

function random(bound) {
  seed = (seed * 75 + 74) % 65537;
  return seed % bound;
}

function keep(object) {
  ring[turn++ & 63] = object;
}

function three(count) {
  for (let i = 0; i < 3 * count; i++) keep({ a: i, b: i, c: i, d: i });
}

function one(count) {
  for (let i = 0; i < count; i++) keep({ e: i, f: i, g: i, h: i });
}

function mixed(count) {
  for (let i = 0; i < count; i++) {
    three(random(200));
    one(random(200));
  }
}

// These live long, so V8 comes to put them straight into the old generation.
function tenured(list) {
  for (let i = 0; i < TENURED; i++) list = { next: list, a: i, b: i, c: i };
  return list;
}

function large() {
  keep(new Array(1 << 17).fill(0));
}

const text = JSON.stringify(Array.from({ length: 500 }, (_, id) => ({ id, tags: [id, 1] })));

function parse() {
  keep(JSON.parse(text));
}

function buffers() {
  keep(new ArrayBuffer(1 << 20));
}

class Shape {
  constructor(count) {
    this.points = new Array(count);
  }

  größe(count) {
    return new Shape(count);
  }

  static 面積(count) {
    return new Shape(0).größe(count);
  }
}

const library = {};
library.inferred = function (count) {
  keep(Shape.面積(count));
};

// With this many captured variables, a scope keeps their names in a table.
const captured = Array.from({ length: 80 }, (_, i) => `v${i}`);
const crowded = new Function(
  'next',
  `return function crowded(n) { let ${captured}; next(n, () => [${captured}]); }`,
)(library.inferred);

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : (mixed(rounds), 0);
}

const modes = {
  mixed: () => mixed(rounds),
  // Long-lived data that comes and goes keeps the major collector at work. Returns the objects.
  churn() {
    const lists = [];
    for (let i = 0; i < rounds; i++) {
      lists[i % 6] = tenured(null);
      mixed(100);
    }
    return turn + rounds * TENURED;
  },
  spaces() {
    for (let i = 0; i < rounds; i++) {
      large();
      buffers();
      mixed(20);
      for (let j = random(20); j > 0; j--) parse();
    }
  },
  names() {
    Array.from({ length: rounds }).forEach(() => crowded(random(2000)));
  },
  // The child answers the next request.
  forks() {
    const words = [...process.execArgv, __filename, 'mixed', rounds];
    spawnSync(process.execPath, words, { stdio: 'inherit' });
  },
  deep: () => descend(3000),
  workers() {
    const start = () => new Worker(__filename, { workerData: ['mixed', rounds] });
    const ends = [start(), start()].map((worker) => new Promise((end) => worker.on('exit', end)));
    return Promise.all(ends);
  },
};

if (isMainThread) serve(modes[mode]);
else modes[mode]();
