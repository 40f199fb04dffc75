// Builds dist/: the TypeScript, and the C library as WebAssembly. Needs Emscripten on the PATH.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const read = (path) => fs.readFileSync(path, "utf8");
const { version } = JSON.parse(read("package.json"));

async function run(program, ...args) {
  // On Windows, em++ is a batch file.
  const done = await promisify(execFile)(program, args, {
    shell: process.platform === "win32" && program === "em++",
  });
  process.stderr.write(done.stdout + done.stderr);
}

const FEATURES = ["-msimd128", "-fwasm-exceptions"];
const COMPILE = [
  ...FEATURES,
  ...["-std=c++20", "-O2", "-DNDEBUG", "-Wall", "-fno-math-errno", "-fvisibility=hidden"],
  ...["-I../cpp", "-I../include", "-Ibuild", "-DVISCULL_STATIC", "-DVISCULL_ISA=wasm"],
];
// The folders of cpp/ that the package does not call.
const UNUSED = [
  "classic",
  "clouds",
  "exact",
  "gpu",
  "parsing",
  "python",
  "rays",
  "shadows",
  "surfaces",
  "tests",
];

const files = fs
  .readdirSync("../cpp")
  .filter((folder) => !UNUSED.includes(folder))
  .flatMap((folder) => fs.readdirSync(`../cpp/${folder}`).map((name) => `${folder}/${name}`))
  .sort();

/** Compiles sources as one, since most of the time would go to parsing their headers again. */
async function compile(name, sources) {
  const includes = sources.map((source) => `#include "${source}"\n`).join("");
  fs.writeFileSync(`build/${name}.cpp`, `#define VISCULL_VERSION "${version}"\n${includes}`);
  await run("em++", ...COMPILE, "-c", `build/${name}.cpp`, "-o", `build/${name}.o`);
  return `build/${name}.o`;
}

async function buildWasm(exported) {
  fs.writeFileSync(
    "build/simd/instruction_sets.hpp",
    read("../cpp/simd/instruction_sets.hpp.in").replace(
      "@VISCULL_VISITS@",
      "visit(wasm, argument)",
    ),
  );
  const sources = files.filter((name) => name.endsWith(".cpp"));
  const isKernels = (name) => name.endsWith("/kernels.cpp");
  const objects = await Promise.all([
    compile("kernels", sources.filter(isKernels)),
    compile(
      "core",
      sources.filter((name) => !isKernels(name)),
    ),
  ]);
  await run(
    "em++",
    ...objects,
    ...FEATURES,
    // Higher levels run Binaryen, and some packages of Emscripten come with one that is too old.
    "-O1",
    ...["--no-entry", "-sSTANDALONE_WASM", "-sALLOW_MEMORY_GROWTH", "-sSTACK_SIZE=1MB"],
    ...["-sINITIAL_HEAP=1MB", "-Wl,--stack-first,--strip-all,--compress-relocations"],
    `-sEXPORTED_FUNCTIONS=${exported.map((name) => `_${name}`)}`,
    ...["-o", "build/viscull.wasm"],
  );
}

// The interface `Exports` lists the functions, and the rest of the C library is left out.
const exported = read("src/core.ts").match(/(?<=^ {2})(viscull_\w+|malloc|free)(?=[:(])/gm);
const inputs = [
  ...files.map((name) => join("../cpp", name)),
  "../include/viscull.h",
  "scripts/build.mjs",
];
const digest = createHash("sha256")
  .update(`${version} ${exported} ${inputs.map(read)}`)
  .digest("hex");

try {
  fs.mkdirSync("build/simd", { recursive: true });
  if (!fs.existsSync("build/digest") || read("build/digest") !== digest) {
    await buildWasm(exported);
    fs.writeFileSync("build/digest", digest);
  }
  fs.rmSync("dist", { recursive: true, force: true });
  // Comments stay in the types, where editors show them.
  for (const options of [
    ["--emitDeclarationOnly"],
    ["--removeComments", "--declaration", "false"],
  ]) {
    await run(process.execPath, "node_modules/typescript/bin/tsc", ...options);
  }
} catch (error) {
  const isMissing = error.code === "ENOENT" && error.path === "em++";
  console.error(
    isMissing
      ? "em++ was not found: put Emscripten on the PATH."
      : error.message + (error.stdout ?? ""),
  );
  process.exit(1);
}

// As text in a module, the binary needs no server's or bundler's help to be found.
const text = gzipSync(fs.readFileSync("build/viscull.wasm"), { level: 9 }).toString("base64");
fs.writeFileSync("dist/binary.js", `export default "${text}";\n`);
for (const name of ["LICENSE", "NOTICE"]) fs.copyFileSync(`../${name}`, `dist/${name}`);
