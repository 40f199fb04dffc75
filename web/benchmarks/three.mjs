// Frame times in Chromium, without and with the three.js adapter: npm run benchmark [scene ...]
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { launch, openPage, serve, WEB } from "../test/browser/browser.mjs";

const DATA = process.env.VISCULL_DATA ?? join(WEB, "../../shared/data");
const browser = await launch();
const server = await serve(join(WEB, "benchmarks"), {
  entryPoints: [join(WEB, "benchmarks/page.mjs")],
});

async function open() {
  const page = await openPage(browser, server.url);
  await page.route("**/data/*", (route) =>
    route.fulfill({
      body: readFileSync(join(DATA, "scenes", route.request().url().split("/").at(-1))),
    }),
  );
  return page;
}

const all = await (await open()).evaluate(async () =>
  Object.keys((await import("./page.js")).scenes),
);
const rows = {};
for (const name of process.argv.length > 2 ? process.argv.slice(2) : all) {
  const page = await open();
  rows[name] = await page.evaluate(async (name) => (await import("./page.js")).measure(name), name);
  await page.close();
}
console.table(rows);
await browser.close();
await server.close();
