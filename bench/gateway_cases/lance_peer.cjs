// Uses one table through LanceDB, which finds the store by the AWS_* variables.
//
//   lance_peer.cjs NODE_MODULES URL write
//   lance_peer.cjs NODE_MODULES URL read ROWS FOLDER READERS
//
// `read` waits until READERS processes have left a file in FOLDER. It then takes ROWS rows in
// batches, as a training job would, and prints for each batch how many came back right.

const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const [modules, url, verb, ...rest] = process.argv.slice(2);
const requirePeer = require("node:module").createRequire(`${modules}/`);
const lancedb = requirePeer("@lancedb/lancedb");

const WIDTH = 256; // A row is 1 KiB of floats.
const BATCH = 64;
const STRIDE = 128; // Rows this far apart are not fetched together, so each is one request.

const valueAt = (row, column) => row * WIDTH + column;

async function write() {
  const rows = Array.from({ length: BATCH * STRIDE }, (_, row) => ({
    vector: Array.from({ length: WIDTH }, (_, column) => valueAt(row, column)),
  }));
  await (await lancedb.connect(url)).createTable("rows", rows);
}

async function read(rows, folder, readers) {
  fs.writeFileSync(`${folder}/${process.pid}`, "");
  while (fs.readdirSync(folder).length < readers) await sleep(10);
  const table = await (await lancedb.connect(url)).openTable("rows");
  for (let done = 0; done < rows; done += BATCH) {
    const length = Math.min(BATCH, rows - done);
    const offsets = Array.from({ length }, (_, n) => n * STRIDE + ((done / BATCH) % STRIDE));
    const wanted = new Set(offsets);
    for (const vector of (await table.takeOffsets(offsets).toArrow()).getChild("vector")) {
      const values = vector.toArray();
      const row = values[0] / WIDTH;
      const whole = values.length === WIDTH && values.every((v, n) => v === valueAt(row, n));
      if (whole) wanted.delete(row);
    }
    console.log(String(length - wanted.size));
  }
}

(verb === "write" ? write() : read(Number(rest[0]), rest[1], Number(rest[2]))).catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
