// Times a JavaScript engine's own frustum test on each box. See boxes.py.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const [folder, engine, work] = process.argv.slice(2);
const load = (path) => import(pathToFileURL(join(folder, "node_modules", engine, path)));

// Each gives a maker of boxes, and a maker of the test for six planes.
const engines = {
  async three() {
    const { Box3, Frustum, Plane, Vector3 } = await load("build/three.module.js");
    return {
      box: (lo, hi) => new Box3(new Vector3(...lo), new Vector3(...hi)),
      test(planes) {
        const frustum = new Frustum(...planes.map(([x, y, z, d]) => new Plane(new Vector3(x, y, z), d)));
        return (box) => frustum.intersectsBox(box);
      },
    };
  },
  async "@babylonjs/core"() {
    const { BoundingInfo } = await load("Culling/boundingInfo.js");
    const { Plane, Vector3 } = await load("Maths/math.js");
    return {
      box: (lo, hi) => new BoundingInfo(new Vector3(...lo), new Vector3(...hi)),
      test(planes) {
        const frustum = planes.map((plane) => new Plane(...plane));
        return (box) => box.isInFrustum(frustum);
      },
    };
  },
  async "@cesium/engine"() {
    const { AxisAlignedBoundingBox, Cartesian3, Cartesian4, CullingVolume, Intersect } =
      await load("index.js");
    return {
      box: (lo, hi) => new AxisAlignedBoundingBox(new Cartesian3(...lo), new Cartesian3(...hi)),
      test(planes) {
        const frustum = new CullingVolume(planes.map((plane) => new Cartesian4(...plane)));
        return (box) => frustum.computeVisibility(box) !== Intersect.OUTSIDE;
      },
    };
  },
};

function rows(values, width) {
  return Array.from({ length: values.length / width }, (_, row) => values.slice(row * width, (row + 1) * width));
}
const read = (name) => new Float64Array(new Uint8Array(readFileSync(join(work, name))).buffer);

const { box, test } = await engines[engine]();
const boxes = rows(read("boxes"), 6).map((row) => box(row.subarray(0, 3), row.subarray(3)));
const ids = new Uint32Array(boxes.length);
const frames = rows(rows(read("planes"), 4), 6).map((planes) => {
  const passes = test(planes);
  const start = performance.now();
  let kept = 0;
  for (let id = 0; id < boxes.length; ++id) if (passes(boxes[id])) ids[kept++] = id;
  return { ms: performance.now() - start, kept };
});
const times = frames.map((frame) => frame.ms).sort((a, b) => a - b);
console.log(JSON.stringify({ ms: times[times.length >> 1], kept: frames[0].kept }));
