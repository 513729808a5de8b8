// The protocol of tests/workloads/workload.h. Needs --expose-gc.
'use strict';
const fs = require('fs');

function say(fields) {
  fs.writeSync(1, JSON.stringify(fields) + '\n');
}

// Blocks, so that nothing is allocated or collected meanwhile. False at the end of the input.
function waitForLine() {
  const byte = Buffer.alloc(1);
  while (fs.readSync(0, byte)) {
    if (byte[0] === 10) return true;
  }
  return false;
}

// Runs `work` for each line of input, between two collections that leave nothing half done.
async function serve(work) {
  gc();
  say({ ready: process.pid });
  while (waitForLine()) {
    const result = await work();
    gc();
    say({ done: result ?? null });
  }
}

module.exports = { serve };
