// tests/bindings holds the answers to Python's on many scenes. These tests are of the interface.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { load } from "viscull";
import { core } from "../../dist/core.js";

const vc = await load();
const shift = (x, y, z) => [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, x, y, z, 1];
const SQUARE = [-1, -1, 0, 1, -1, 0, 1, 1, 0, -1, 1, 0];
const [FRONT, BACK] = [
  [0, 1, 2, 0, 2, 3],
  [0, 2, 1, 0, 3, 2],
];
const [LO, HI] = [
  [-1, -1, -9, 5, -1, -9],
  [1, 1, -8, 6, 1, -8],
];
// 90 degrees from top to bottom, with a near plane at 0.1 and no far plane.
const projection = [0.5625, 0, 0, 0, 0, 1, 0, 0, 0, 0, -1, -1, 0, 0, -0.2, 0];
const CAMERA = { view: shift(0, 0, 0), projection, width: 640, height: 360 };

/** From the origin along -z: a wall (0), a box behind it (1), and a box beside that (2). */
function street(mesh = new vc.Mesh(SQUARE, FRONT), options = {}) {
  const scene = new vc.Scene();
  scene.add(mesh, shift(0, 0, -4), options);
  scene.addBoxes(LO, HI);
  return scene;
}

const kept = (scene, camera = {}, options = {}) =>
  [...new vc.Culler(scene, options).cull({ ...CAMERA, ...camera })].sort();

test("typed and plain arrays read alike, and a mesh is placed at the origin by default", () => {
  for (const [Reals, Indices] of [
    [Array, Array],
    [Float32Array, Uint16Array],
    [Float64Array, Int32Array],
    [Int8Array, Uint8Array],
  ]) {
    const scene = new vc.Scene();
    assert.deepEqual(
      scene.add(new vc.Mesh(Reals.from(SQUARE), Indices.from(FRONT))),
      Uint32Array.of(0),
    );
    assert.deepEqual(scene.addBoxes(Reals.from(LO), Reals.from(HI)), Uint32Array.of(1, 2));
    assert.deepEqual(kept(scene, { view: Reals.from(shift(0, 0, -4)) }), [0, 2]);
  }
});

test("options say what occludes", () => {
  const [square, glass] = [{}, { opaque: false }].map(
    (options) => new vc.Mesh(SQUARE, FRONT, options),
  );
  const turned = (twoSided) => new vc.Mesh(SQUARE, BACK, { twoSided });
  assert.deepEqual(kept(street(turned(undefined))), [0, 1, 2]);
  assert.deepEqual(kept(street(turned(true))), [0, 2]);
  assert.deepEqual(kept(street(turned(false))), [1, 2]);
  assert.deepEqual(kept(street(turned(false), { testBounds: true })), [0, 1, 2]);
  assert.deepEqual(kept(street(glass)), [0, 1, 2]);
  assert.deepEqual(kept(street(glass, { occluder: square })), [0, 2]);
  assert.deepEqual(kept(street(square, { occluder: false })), [0, 1, 2]);
  assert.deepEqual(kept(street(), {}, { occlusion: false }), [0, 1, 2]);
  assert.deepEqual(kept(street(), {}, { budgetMs: 0 }), [0, 1, 2]);
  assert.deepEqual(kept(street(), {}, { budgetMs: 1e6 }), [0, 2]);
});

test("each change shows in the next cull, and an earlier result stays as it was", () => {
  const scene = street();
  const first = new vc.Culler(scene).cull(CAMERA);
  scene.setEnabled(0, false);
  assert.deepEqual(kept(scene), [1, 2]);
  scene.setEnabled([0], true);
  scene.setLayers(0, 1 << 31);
  assert.deepEqual(
    [kept(scene, { layers: 1 }), kept(scene, { layers: 1 | (1 << 31) })],
    [
      [1, 2],
      [0, 2],
    ],
  );
  scene.move(0, shift(2.6, 0, -4));
  assert.deepEqual(kept(scene), [0, 1]);
  scene.moveBoxes(1, LO.slice(3), HI.slice(3));
  assert.deepEqual(kept(scene), [0]);
  scene.remove(0);
  assert.deepEqual(kept(scene), [1, 2]);
  assert.deepEqual([...first].sort(), [0, 2]);
});

test("a speck between pixel centres is kept for a sample", () => {
  const scene = new vc.Scene();
  const pixel = 2 / 180;
  scene.add(
    new vc.Mesh(
      SQUARE.map((each) => (each * pixel) / 20),
      FRONT,
    ),
    shift((3 / 8) * pixel, -pixel / 8, -2),
  );
  const found = [1, 4, [0.375, 0.875], [0.375, 0.125]].map(
    (samples) => kept(scene, { samples }).length,
  );
  assert.deepEqual(found, [0, 1, 0, 1]);
});

test("a ridge hides what is behind it, unless it has a hole", () => {
  for (const [middle, expected] of [
    [9, []],
    [Number.NaN, [0, 2]],
  ]) {
    const scene = street();
    const heights = [0, 0, 0, 9, middle, 9, 0, 0, 0, 0, 0, 0];
    const ids = scene.addTerrain(heights, {
      columns: 3,
      cellSize: [20, 1],
      origin: [-20, -2, -3],
      chunkSize: 2,
    });
    assert.deepEqual([...ids], [3, 4]);
    assert.deepEqual(
      kept(scene).filter((id) => id < 3),
      expected,
    );
  }
});

test("bad input throws an Error that names the argument, and changes nothing", () => {
  const [scene, mesh] = [street(), new vc.Mesh(SQUARE, FRONT)];
  const culler = new vc.Culler(scene);
  const wrongArrays = (right) => [
    null,
    "123",
    { length: right.length },
    new DataView(new ArrayBuffer(8)),
    right.slice(1),
    [right],
    new BigInt64Array(right.length),
    ...[Number.NaN, Infinity, 1e300, "1", undefined].map((fault) => right.with(0, fault)),
  ];
  const wrongNumbers = [null, "1", Number.NaN, -1];
  const terrain = (options, heights = [0, 0, 0, 0]) =>
    scene.addTerrain(heights, { columns: 2, cellSize: 1, ...options });
  const cull = (camera) => culler.cull({ ...CAMERA, ...camera });
  for (const [name, call, values] of [
    ["positions", (bad) => new vc.Mesh(bad, FRONT), wrongArrays(SQUARE)],
    [
      "indices",
      (bad) => new vc.Mesh(SQUARE, bad),
      [undefined, ...wrongArrays(FRONT), [0, 1, 4], [0, 1, -1], [0, 1, 1.5], [0, 1, 2 ** 32]],
    ],
    ["twoSided", (twoSided) => new vc.Mesh(SQUARE, FRONT, { twoSided }), [1, "yes"]],
    ["options", (bad) => new vc.Mesh(SQUARE, FRONT, bad), [null, true, { two_sided: true }]],
    ["mesh", (bad) => scene.add(bad), [undefined, {}, scene, 0]],
    ["matrices", (bad) => scene.add(mesh, bad), [...wrongArrays(shift(0, 0, 0)), projection]],
    ["matrices", (bad) => scene.move(0, bad), [...wrongArrays(shift(0, 0, 0)), []]],
    [
      "occluder",
      (occluder) => scene.add(mesh, undefined, { occluder }),
      [
        1,
        new vc.Mesh(
          SQUARE.map((x) => 2 * x),
          FRONT,
        ),
      ],
    ],
    ["lo", (bad) => scene.addBoxes(bad, HI), [...wrongArrays(LO), HI.map((x) => x + 1)]],
    ["hi", (bad) => scene.moveBoxes([1, 2], LO, bad), wrongArrays(HI)],
    ["ids", (bad) => scene.remove(bad), [...wrongNumbers, 3, [0, 3], 0.5, 2 ** 32]],
    ["enabled", (bad) => scene.setEnabled(0, bad), [undefined, 0]],
    ["layers", (bad) => scene.setLayers(0, bad), [undefined, 0.5, 2 ** 32]],
    ["heights", (bad) => terrain({}, bad), [null, [0, 0], [0, 0, 0], [0, 0, 0, Infinity]]],
    ...["columns", "cellSize", "origin", "up", "chunkSize", "maxError"].map((key) => [
      key,
      (bad) => terrain({ [key]: bad }),
      wrongNumbers,
    ]),
    ["scene", (bad) => new vc.Culler(bad), [undefined, mesh]],
    ["budgetMs", (budgetMs) => new vc.Culler(scene, { budgetMs }), wrongNumbers],
    ["camera", (bad) => culler.cull(bad), [undefined, null]],
    [
      "view",
      (view) => cull({ view }),
      [undefined, ...wrongArrays(CAMERA.view), Array(16).fill(0).with(15, 1)],
    ],
    [
      "projection",
      (bad) => cull({ projection: bad }),
      [...wrongArrays(projection), Array(16).fill(0)],
    ],
    ["depthRange", (depthRange) => cull({ depthRange }), [...wrongArrays([0, 1]), [1, 1], [1, -1]]],
    ...["width", "height", "samples"].map((key) => [
      key,
      (bad) => cull({ [key]: bad }),
      [...wrongNumbers, 0, 1.5, 1e6],
    ]),
  ]) {
    for (const value of values)
      assert.throws(
        () => call(value),
        { message: new RegExp(`\\b${name}\\b`) },
        `${name}: ${value}`,
      );
  }
  assert.deepEqual([kept(scene), ...scene.add(mesh)], [[0, 2], 3]);
});

test("what is disposed of is refused, while what uses it goes on", () => {
  const mesh = new vc.Mesh(SQUARE, FRONT);
  const scene = street(mesh);
  const culler = new vc.Culler(scene);
  for (const each of [mesh, mesh, scene]) each.dispose();
  assert.throws(() => new vc.Scene().add(mesh), /mesh has been disposed of/);
  assert.throws(() => scene.remove(0), /scene has been disposed of/);
  assert.equal(culler.cull(CAMERA).length, 2);
  culler.dispose();
  assert.throws(() => culler.cull(CAMERA), /culler has been disposed of/);
});

test("memory is reused after dispose, after errors and after garbage collection", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const corners = Float64Array.from({ length: 60_000 }, (_, at) => Math.sin(at));
  for (const isDisposed of [true, false]) {
    const sizes = [];
    for (let round = 0; round < 30; round++) {
      (() => {
        const [scene, mesh] = [street(), new vc.Mesh(corners, FRONT)];
        const culler = new vc.Culler(scene);
        scene.addBoxes(corners, corners);
        culler.cull(CAMERA);
        assert.throws(() => scene.addBoxes(corners, corners.with(0, -9)));
        if (isDisposed) for (const each of [scene, mesh, culler]) each.dispose();
      })();
      if (!isDisposed) collect();
      await new Promise(setImmediate);
      sizes.push(core.memory.buffer.byteLength);
    }
    // A round takes over 3 MB.
    assert.ok(sizes.at(-1) - sizes[4] < 8e6, String(sizes));
  }
});

test("running out of memory throws, and all stays usable", () => {
  const scene = street();
  const corners = new Float64Array(3_000_000);
  // Nothing is written to these blocks, so they cost the machine nothing.
  const room = core.malloc(60e6);
  const blocks = [];
  for (let block = core.malloc(2 ** 20); block; block = core.malloc(2 ** 20)) blocks.push(block);
  assert.throws(() => scene.addBoxes(corners, corners), /out of memory/);
  core.free(room);
  assert.throws(() => scene.addBoxes(corners, corners), /out of memory/);
  for (const block of blocks) core.free(block);
  assert.deepEqual(kept(scene), [0, 2]);
});
