// `node lancedb_goosefs_job.js < STEPS.json` prints the result of each step, as a JSON list.
// A step is {url, options, write}. It creates the table "table" from the first batch of rows in
// `write`, if that is given, and appends the others. Then it connects afresh and reads the table.
const fs = require("node:fs");
const lancedb = require("@lancedb/lancedb");

async function run({ url, options = {}, write = [] }) {
  const connect = () => lancedb.connect(url, { storageOptions: options });
  if (write.length > 0) {
    const table = await (await connect()).createTable("table", write[0]);
    for (const rows of write.slice(1)) await table.add(rows);
  }
  const db = await connect();
  const rows = await (await db.openTable("table")).query().toArray();
  return { tables: await db.tableNames(), rows: rows.sort((a, b) => a.id - b.id) };
}

async function main() {
  const results = [];
  for (const step of JSON.parse(fs.readFileSync(0))) results.push(await run(step));
  console.log(JSON.stringify(results));
}

main();
