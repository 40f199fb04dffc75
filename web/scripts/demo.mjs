// Builds the demo into build/demo/, which is a static site, and serves it on this machine.
//
//   node scripts/demo.mjs [--no-serve]
import { cpSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const outdir = "build/demo";
const libs = "node_modules/three/examples/jsm/libs";

rmSync(outdir, { recursive: true, force: true });
cpSync(`${libs}/draco/gltf`, `${outdir}/draco`, { recursive: true });
cpSync(`${libs}/basis`, `${outdir}/basis`, { recursive: true });
const context = await esbuild.context({
  entryPoints: ["demo/index.html", "demo/style.css", "demo/main.ts"],
  loader: { ".html": "copy" },
  bundle: true,
  minify: true,
  format: "esm",
  outdir,
});
await context.rebuild();
if (process.argv.includes("--no-serve")) {
  await context.dispose();
} else {
  const { port } = await context.serve({ servedir: outdir, host: "127.0.0.1" });
  console.log(`The demo is at http://127.0.0.1:${port}/`);
}
