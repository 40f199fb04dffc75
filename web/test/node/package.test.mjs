// The packed package, installed in an empty project.
import assert from "node:assert/strict";
import { execFileSync, execSync } from "node:child_process";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { gzipSync } from "node:zlib";
import { buildSync } from "esbuild";

const WEB = fileURLToPath(new URL("../..", import.meta.url));
const read = (...path) => fs.readFileSync(join(...path), "utf8");
const samplesIn = (page) =>
  Array.from(read(WEB, page).matchAll(/^```js\r?\n(.*?)^```/gms), ([, code]) => code);

const project = fs.mkdtempSync(join(tmpdir(), "viscull-"));
after(() => fs.rmSync(project, { recursive: true }));
const npm = (command, cwd) =>
  execSync(`npm ${command} --silent --ignore-scripts`, { cwd, encoding: "utf8" }).trim();
fs.writeFileSync(join(project, "package.json"), "{}");
npm(`install --offline --no-audit ./${npm(`pack --pack-destination "${project}"`, WEB)}`, project);
const installed = join(project, "node_modules/viscull");

function run(name, code) {
  fs.writeFileSync(join(project, name), code);
  return execFileSync(process.execPath, [name], { cwd: project, encoding: "utf8" });
}

const samples = ["README.md", "../README.md", "../docs/web.md"].flatMap(samplesIn);
const plainSamples = samples.filter((code) => !code.includes("viscull/three"));

test("the manual's samples run with nothing else installed, and print what they say", () => {
  assert.ok(plainSamples.length >= 2);
  assert.ok(!fs.existsSync(join(project, "node_modules/three")));
  for (const code of plainSamples) {
    assert.equal(run("sample.mjs", code).trim(), code.match(/console\.log.*\/\/ (.*)/)[1].trim());
  }
});

test("a bundler needs no set-up", () => {
  const stdin = { contents: plainSamples[0], resolveDir: project };
  const { outputFiles, warnings } = buildSync({
    stdin,
    bundle: true,
    minify: true,
    format: "esm",
    write: false,
  });
  assert.deepEqual([outputFiles.length, warnings], [1, []]);
  assert.equal(run("bundle.mjs", outputFiles[0].text), run("sample.mjs", plainSamples[0]));
});

test("its types accept the samples, and refuse a mistake", () => {
  fs.mkdirSync(join(project, "typed"));
  for (const name of ["three", "@types"]) {
    fs.symlinkSync(
      join(WEB, "node_modules", name),
      join(project, "node_modules", name),
      "junction",
    );
  }
  const mistake =
    'import { load } from "viscull";\n// @ts-expect-error\nnew (await load()).Culler("scene");';
  const names = [...samples, mistake].map((code, at) => {
    fs.writeFileSync(join(project, `typed/${at}.mts`), code);
    return `typed/${at}.mts`;
  });
  const options = "--strict --noEmit --module nodenext --target es2022".split(" ");
  execFileSync(
    process.execPath,
    [join(WEB, "node_modules/typescript/bin/tsc"), ...options, ...names],
    { cwd: project, stdio: "inherit" },
  );
});

test("all its code is under 250 kB, gzipped file by file", (t) => {
  const names = fs
    .readdirSync(installed, { recursive: true })
    .filter((name) => /\.(js|wasm)$/.test(name));
  const bytes = names.reduce((sum, name) => sum + gzipSync(read(installed, name)).length, 0);
  t.diagnostic(`${bytes} bytes`);
  assert.ok(100_000 < bytes && bytes <= 250_000);
});

test("it has Python's version, and its licences", () => {
  const { version } = JSON.parse(read(installed, "package.json"));
  assert.ok(read(WEB, "../src/viscull/__init__.py").includes(`__version__ = "${version}"`));
  assert.match(read(installed, "dist/NOTICE"), /Emscripten/);
});
