// Runs page/cases.mjs. THREE_FOLDER may name another version of three.js to run them with.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, openPage, serve, WEB } from "./browser.mjs";

const folder = join(WEB, "test/browser/page");
const three = process.env.THREE_FOLDER;
const alias = three && { three, "three/addons": join(three, "examples/jsm") };
const server = await serve(folder, { entryPoints: [join(folder, "cases.mjs")], alias });
const browser = await launch();
const page = await openPage(browser, server.url);
after(() => Promise.all([browser.close(), server.close()]));

for (const name of await page.evaluate(async () => (await import("./cases.js")).names)) {
  test(name, async () => {
    page.errors.length = 0;
    await page.evaluate(async (name) => (await import("./cases.js")).run(name), name);
    assert.deepEqual(page.errors, []);
  });
}
