// Python's GPU path runs on wgpu. A browser's compiler is another one, and stricter.
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, openPage, serve, WEB } from "./browser.mjs";

const server = await serve(join(WEB, "test/browser/page"));
const browser = await launch();
const page = await openPage(browser, server.url);
after(() => Promise.all([browser.close(), server.close()]));

/** The compiler's messages, and those of making a pipeline of each compute entry point. */
function complaintsOf(code) {
  return page.evaluate(async (code) => {
    const device = await (await navigator.gpu.requestAdapter()).requestDevice();
    const module = device.createShaderModule({ code });
    const found = (await module.getCompilationInfo()).messages.map(
      (each) => `${each.lineNum}: ${each.message}`,
    );
    for (const [, entryPoint] of code.matchAll(/@compute[^{]*?\bfn (\w+)/g)) {
      const pipeline = device.createComputePipelineAsync({
        layout: "auto",
        compute: { module, entryPoint },
      });
      await pipeline.catch((error) => found.push(error.message));
    }
    return found;
  }, code);
}

const paths = ["src/viscull/gpu", "examples"].flatMap((folder) =>
  readdirSync(join(WEB, "..", folder)).flatMap((name) =>
    name.endsWith(".wgsl") ? `${folder}/${name}` : [],
  ),
);

test("the shaders are found, and a faulty one would fail", async () => {
  assert.ok(paths.includes("src/viscull/gpu/cull.wgsl"));
  assert.match(String(await complaintsOf("fn f() -> u32 { return 1.5; }")), /^1: /);
});

for (const path of paths) {
  test(`${path} compiles`, async () => {
    assert.deepEqual(await complaintsOf(readFileSync(join(WEB, "..", path), "utf8")), []);
  });
}
