// Like the jobs of client_jobs.py, for LanceDB: `node lancedb_job.js BUCKET... < ROWS.json`.
// With `--read-folders FOLDER...`, it only reads, and from the disk.
const fs = require("node:fs");
const lancedb = require("@lancedb/lancedb");

async function write(url, rows) {
  const db = await lancedb.connect(url);
  const table = await db.createTable("table", rows.slice(0, 100));
  await table.add([...rows.slice(100), { id: -1, part: "none", text: "to be deleted" }]);
  await table.delete("id < 0");
  await table.optimize({ cleanupOlderThan: new Date() });
}

async function read(url) {
  const db = await lancedb.connect(url);
  const rows = await (await db.openTable("table")).query().toArray();
  return { tables: await db.tableNames(), rows: rows.sort((a, b) => a.id - b.id) };
}

async function main(names) {
  const results = {};
  if (names[0] === "--read-folders") {
    for (const folder of names.slice(1)) results[folder] = await read(folder);
  } else {
    const rows = JSON.parse(fs.readFileSync(0));
    for (const bucket of names) {
      await write(`s3://${bucket}`, rows);
      results[bucket] = await read(`s3://${bucket}`);
    }
  }
  console.log(JSON.stringify(results));
}

main(process.argv.slice(2));
