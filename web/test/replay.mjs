// Makes the calls that a file lists, and prints their answers. tests/support/replay.py describes
// both formats.
import { readFileSync } from "node:fs";
import { load } from "viscull";

const vc = await load();
const values = new Float64Array(new Uint8Array(readFileSync(process.argv[2])).buffer);
const lines = ["wasm"];
let cursor = 0;
let scene;
let culler;

const take = () => values[cursor++];
function takeMany(count) {
  cursor += count;
  return values.subarray(cursor - count, cursor);
}

// In the order of their numbers.
const calls = [
  function startScene() {
    culler?.dispose();
    scene?.dispose();
    scene = new vc.Scene();
    culler = new vc.Culler(scene);
  },
  function add() {
    const flags = take();
    const options = { twoSided: flags & 12 ? Boolean(flags & 8) : null, opaque: !(flags & 16) };
    const mesh = new vc.Mesh(takeMany(3 * take()), takeMany(3 * take()), options);
    const occluder = Boolean(take());
    scene.add(mesh, takeMany(16 * take()), { occluder });
    mesh.dispose();
  },
  function addBoxes() {
    const count = take();
    scene.addBoxes(takeMany(3 * count), takeMany(3 * count));
  },
  function addTerrain() {
    const [columns, rows, dx, dy, chunkSize, x, y, z, maxError, isZUp] = takeMany(11);
    const place = { cellSize: [dx, dy], origin: [x, y, z], up: isZUp ? "z" : "y" };
    scene.addTerrain(takeMany(columns * rows), { columns, chunkSize, maxError, ...place });
  },
  function move() {
    const count = take();
    scene.move(takeMany(count), takeMany(16 * count));
  },
  () => scene.remove(takeMany(take())),
  () => scene.setLayers(takeMany(take()), take()),
  function cull() {
    const [view, projection, [width, height], depthRange, [samples, layers]] = [
      16, 16, 2, 2, 2,
    ].map(takeMany);
    const start = performance.now();
    const ids = culler.cull({ view, projection, width, height, depthRange, samples, layers });
    lines.push(`${performance.now() - start} ${ids.join(" ")}`);
  },
];

while (cursor < values.length) calls[take()]();
console.log(lines.join("\n"));
