// The method of Orchesty's Comparator, written afresh: deep-copy each item, drop the excluded field, SHA-1 its JSON,
// and check a page at a time against one Redis hash. It finds no deletions.
// Arguments: port, file, id field, excluded field, page size, and "copy" or "no-copy".
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const readline = require("node:readline");
const Redis = require("ioredis");

const [port, file, idField, excluded, pageSize, copying] = process.argv.slice(2);
const redis = new Redis({ host: "127.0.0.1", port: Number(port) });
const found = { created: 0, updated: 0, seconds: 0 };

async function check(items) {
  const started = performance.now();
  const ids = items.map((item) => String(item[idField]));
  const stored = await redis.hmget("fingerprints", ids);
  const changed = [];
  items.forEach((item, n) => {
    const compared = copying === "copy" ? JSON.parse(JSON.stringify(item)) : item;
    delete compared[excluded];
    const hash = createHash("sha1").update(JSON.stringify(compared)).digest("hex");
    if (hash !== stored[n]) {
      found[stored[n] === null ? "created" : "updated"] += 1;
      changed.push(ids[n], hash);
    }
  });
  if (changed.length) await redis.hset("fingerprints", changed);
  found.seconds += (performance.now() - started) / 1000;
}

async function main() {
  const size = Number(pageSize);
  if (file.endsWith(".json")) {
    const items = JSON.parse(fs.readFileSync(file, "utf8"));
    for (let start = 0; start < items.length; start += size) await check(items.slice(start, start + size));
  } else {
    let page = [];
    for await (const line of readline.createInterface({ input: fs.createReadStream(file) })) {
      if (page.push(JSON.parse(line)) === size) {
        await check(page);
        page = [];
      }
    }
    if (page.length) await check(page);
  }
  console.log(JSON.stringify(found));
  redis.disconnect();
}

main().catch((error) => {
  console.error(error);
  process.exit(2);
});
