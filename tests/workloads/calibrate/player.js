// player.c has the protocol. Each thread but the first is a worker, with a count of its own.
'use strict';
const fs = require('fs');
const v8 = require('v8');
const { once } = require('events');
const { Worker, isMainThread, parentPort, workerData } = require('worker_threads');

const state = { sink: null, kept: null, random: 0 };

function site_small(n) {
  state.sink = { a: n, b: n, c: n, d: n, e: n };
}

function site_medium() {
  state.sink = new Array(140);
}

function site_large() {
  state.sink = new Array(5000);
}

function site_leak(n) {
  for (let i = 0; i < 100; i++) state.kept = { n, next: state.kept };
}

const sites = [site_small, site_medium, site_large, site_leak];
const never = new Int32Array(new SharedArrayBuffer(4));
const allocated = () => v8.getHeapStatistics().total_allocated_bytes;

function play({ steps, first }, deadline) {
  const before = allocated();
  const calls = [0, 0, 0, 0];
  for (let at = first, laps = 0; Date.now() < deadline; ) {
    const site = steps[at];
    for (let i = 0; i < steps[at + 1]; i++) {
      for (let round = 0; round < steps[at + 2]; round++) {
        state.random = (Math.imul(state.random, 1103515245) + 11) & 0xffffff;
      }
      sites[site](state.random);
    }
    calls[site] += steps[at + 1];
    if (steps[at + 3]) Atomics.wait(never, 0, 0, steps[at + 3]);
    if ((at += 4) === steps.length) at = 4 * ((++laps * 997) % (1 + (steps.length >> 4)));
  }
  return { bytes: allocated() - before, sites: calls };
}

// Blocks, so that nothing is allocated meanwhile. Nothing follows a line until it is answered.
const chunk = Buffer.alloc(65536);
function readLine() {
  let line = '';
  for (let size; !line.endsWith('\n') && (size = fs.readSync(0, chunk)); ) {
    line += chunk.latin1Slice(0, size);
  }
  return line;
}

async function serve(line) {
  const numbers = Int32Array.from(line.split(' '), Number);
  const [threads, length] = numbers;
  const steps = numbers.slice(2);
  const others = Array.from({ length: threads - 1 }, (_, i) => {
    const first = 4 * Math.floor(((i + 1) * steps.length) / 4 / threads);
    return new Worker(__filename, { workerData: { steps, first } });
  });
  const nextMessages = () => Promise.all(others.map((other) => once(other, 'message')));
  await nextMessages();
  fs.writeSync(1, '{"ready": true}\n');
  readLine();

  const deadline = Date.now() + length;
  others.forEach((other) => other.postMessage(deadline));
  const sum = play({ steps, first: 0 }, deadline);
  for (const [other] of await nextMessages()) {
    sum.bytes += other.bytes;
    other.sites.forEach((calls, site) => (sum.sites[site] += calls));
  }
  fs.writeSync(1, JSON.stringify(sum) + '\n');
}

async function main() {
  if (allocated() === undefined) throw new Error('this Node does not count its bytes');
  for (let line; (line = readLine()); ) await serve(line);
}

if (isMainThread) {
  main();
} else {
  parentPort.once('message', (deadline) => parentPort.postMessage(play(workerData, deadline)));
  parentPort.postMessage('ready');
}
