import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, openPage, serve, WEB } from "./browser.mjs";

execFileSync(process.execPath, [join(WEB, "scripts/demo.mjs"), "--no-serve"]);
const server = await serve(join(WEB, "build/demo"));
const browser = await launch();
after(() => Promise.all([browser.close(), server.close()]));

/** A small city, with no tour. `requests` lists what it loads from anywhere else. */
async function openDemo(t, options = {}) {
  const page = await openPage(browser, "about:blank", {
    viewport: { width: 640, height: 480 },
    reducedMotion: "reduce",
    ...options,
  });
  page.requests = [];
  page.on("request", (request) => {
    if (/^http/.test(request.url()) && !request.url().startsWith(server.url))
      page.requests.push(request.url());
  });
  await page.goto(`${server.url}?blocks=8`);
  await callsIn(page, "on");
  t.after(() => page.close());
  return page;
}

async function callsIn(page, row) {
  const cell = page.locator(`#${row}.current td`).first().filter({ hasText: /\d/ });
  return Number((await cell.textContent()).replaceAll(",", ""));
}

/** The canvas, read just after the page has drawn it. */
function pixelsOf(page) {
  return page.evaluate(async () => {
    await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    const canvas = document.getElementById("view");
    const context = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    context.drawImage(canvas, 0, 0);
    const pixels = new Uint32Array(
      context.getImageData(0, 0, canvas.width, canvas.height).data.buffer,
    );
    return {
      hash: pixels.reduce((hash, pixel) => (Math.imul(hash, 31) + pixel) | 0, 0),
      colors: new Set(pixels).size,
      red: pixels.filter((pixel) => pixel === 0xff2a2aff).length,
    };
  });
}

/** Drops files, given as text by name, and returns the page's answer. */
async function drop(page, files) {
  await page.evaluate((files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files)) {
      dataTransfer.items.add(new File([Uint8Array.from(text, (each) => each.charCodeAt(0))], name));
    }
    document.getElementById("message").textContent = "";
    document.body.dispatchEvent(
      new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }),
    );
  }, files);
  return page
    .locator("#message")
    .filter({ hasText: /This is|could not/ })
    .textContent();
}

const TRIANGLE = Buffer.from(new Float32Array([-1, -1, 0, 1, -1, 0, 0, 1, 0]).buffer).toString(
  "latin1",
);

function gltf(uri, name = "triangle") {
  return JSON.stringify({
    asset: { version: "2.0" },
    scenes: [{ nodes: [0] }],
    nodes: [{ name, mesh: 0 }],
    meshes: [{ primitives: [{ attributes: { POSITION: 0 } }] }],
    accessors: [
      {
        bufferView: 0,
        componentType: 5126,
        count: 3,
        type: "VEC3",
        min: [-1, -1, 0],
        max: [1, 1, 0],
      },
    ],
    bufferViews: [{ buffer: 0, byteLength: 36 }],
    buffers: [{ uri, byteLength: 36 }],
  });
}

test("the switch changes the draw calls, and not the picture", async (t) => {
  const page = await openDemo(t);
  const [calls, picture] = [await callsIn(page, "on"), await pixelsOf(page)];
  await page.click("#culling");
  assert.ok((await callsIn(page, "off")) > 3 * calls);
  assert.ok(picture.colors > 100);
  assert.deepEqual(await pixelsOf(page), picture);
  assert.deepEqual([page.errors, page.requests], [[], []]);
});

test("freezing shows red wireframes, and thawing goes back", async (t) => {
  const page = await openDemo(t);
  const before = await pixelsOf(page);
  await page.keyboard.press("f");
  assert.ok(before.red === 0 && (await pixelsOf(page)).red > 1000);
  await page.keyboard.press("f");
  assert.deepEqual(await pixelsOf(page), before);
});

test("keys walk, and leave the ground only in flight", async (t) => {
  const page = await openDemo(t);
  async function movesWith(key) {
    const before = await pixelsOf(page);
    await page.keyboard.down(key);
    await pixelsOf(page);
    await page.keyboard.up(key);
    return (await pixelsOf(page)).hash !== before.hash;
  }
  assert.deepEqual([await movesWith("w"), await movesWith("e")], [true, false]);
  await page.click("#fly");
  assert.ok(await movesWith("e"));
});

test("one thumb walks, and the other looks", async (t) => {
  const page = await openDemo(t, {
    hasTouch: true,
    isMobile: true,
    viewport: { width: 360, height: 640 },
  });
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) =>
    session.send("Input.dispatchTouchEvent", { type, touchPoints });
  for (const [x, keepsMoving] of [
    [80, true],
    [280, false],
  ]) {
    const before = await pixelsOf(page);
    await touch("touchStart", { x, y: 500 });
    await touch("touchMove", { x, y: 440 });
    const moved = await pixelsOf(page);
    assert.notEqual(moved.hash, before.hash);
    assert.equal((await pixelsOf(page)).hash !== moved.hash, keepsMoving);
    await touch("touchEnd");
  }
});

test("a dropped file is shown, and its names stay text", async (t) => {
  const page = await openDemo(t);
  const markup = "<img src=x onerror=alert(1)>";
  const files = {
    [`${markup}.gltf`]: gltf("parts/my%20data.bin", `<b>${markup}`),
    "My Data.bin": TRIANGLE,
  };
  assert.equal(await drop(page, files), `This is ${markup}.gltf.`);
  assert.equal(await callsIn(page, "on"), 1);
  await page.mouse.click(330, 290);
  assert.equal(await page.textContent("#message"), `<b>${markup}: Drawn: it may be visible.`);
  assert.equal(await page.locator("#message *").count(), 0);
  assert.deepEqual(page.errors, []);
});

test("a file that cannot be read gets a message, and the city stays", async (t) => {
  const page = await openDemo(t);
  const before = await pixelsOf(page);
  for (const [name, text, reason] of [
    ["notes.txt", "hello", /not a glTF file/],
    ["empty.glb", "", /not a glTF file/],
    ["cut.glb", "glTF\x02\0\0\0\xff\0\0\0\xf0\0\0\0JSON{", /cut short/],
    ["old.gltf", '{"asset": {"version": "1.0"}}', /2\.0/],
    ["bare.gltf", '{"asset": {"version": "2.0"}}', /nothing to draw/],
    ["alone.gltf", gltf("data.bin"), /it needs data\.bin/],
    ["remote.gltf", gltf("https://example.invalid/far.bin"), /it needs far\.bin/],
  ]) {
    const message = await drop(page, { [name]: text });
    assert.ok(message.startsWith(`${name} could not be read: `), message);
    assert.match(message, reason);
  }
  assert.deepEqual(await pixelsOf(page), before);
  assert.deepEqual(page.requests, []);
});
