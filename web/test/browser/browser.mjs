// Starts Chromium, and serves pages to it from this machine.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import * as esbuild from "esbuild";
import { chromium } from "playwright-core";

export const WEB = fileURLToPath(new URL("../..", import.meta.url));

export function launch() {
  const candidates = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.CHROMIUM ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("Put chromium on the PATH, or set CHROMIUM to its path.");
  // These let WebGL and WebGPU run on SwiftShader where there is no GPU.
  const args = ["--enable-unsafe-swiftshader", "--enable-unsafe-webgpu", "--disable-quic"];
  return chromium.launch({ executablePath, args });
}

/** Serves a folder, with `options` for esbuild's bundles in it. */
export async function serve(servedir, options = {}) {
  const context = await esbuild.context({
    bundle: true,
    format: "esm",
    write: false,
    outdir: servedir,
    ...options,
  });
  const { port } = await context.serve({ servedir, host: "127.0.0.1", port: 0 });
  return { url: `http://127.0.0.1:${port}/`, close: () => context.dispose() };
}

/** A page with `errors`, which lists what it throws, and what it or WebGL complains of. */
export async function openPage(browser, url, options = {}) {
  const page = await browser.newPage(options);
  page.errors = [];
  page.on("pageerror", (error) => page.errors.push(error.message));
  page.on("console", (message) => {
    if (message.type() === "error" || /INVALID_/.test(message.text()))
      page.errors.push(message.text());
  });
  await page.goto(url);
  return page;
}
