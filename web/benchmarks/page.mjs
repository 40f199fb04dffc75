// Two renderers, one of them attached, draw each frame in turn and wait for the GPU.
import * as THREE from "three";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { attach } from "viscull/three";
import { makeCity } from "../demo/city.ts";

const [WIDTH, HEIGHT] = [640, 360];
const [WARM_UP, FRAMES] = [32, 128];

const lit = (...objects) =>
  new THREE.Scene().add(
    ...objects,
    new THREE.HemisphereLight(0xffffff, 0x444444, 2),
    new THREE.DirectionalLight(),
  );

/** Each of the file's 32 views in the streets, for one frame. */
async function munich(options = {}) {
  const scene = lit((await new GLTFLoader().loadAsync("data/munich.glb")).scene);
  const { frames, fl_y, h } = await (await fetch("data/munich.cameras.json")).json();
  const camera = new THREE.PerspectiveCamera(
    (360 / Math.PI) * Math.atan(h / 2 / fl_y),
    WIDTH / HEIGHT,
    0.1,
    5000,
  );
  function step(frame) {
    const pose = new THREE.Matrix4().set(...frames[frame % frames.length].transform_matrix.flat());
    pose.decompose(camera.position, camera.quaternion, camera.scale);
  }
  return { scene, camera, step, options };
}

function city() {
  const world = makeCity(20);
  const camera = new THREE.PerspectiveCamera(60, WIDTH / HEIGHT, 0.3, 3000);
  camera.position.copy(world.eye);
  const step = (frame) => camera.rotation.set(0, world.tour(frame / 10, camera.position), 0);
  return { scene: lit(world.root), camera, step };
}

/** Cubes in one plane, so that all are in view and none is hidden. */
function open(count, { isMoving = false, isInstanced = false } = {}) {
  const [geometry, material] = [
    new THREE.BoxGeometry(0.5, 0.5, 0.1),
    new THREE.MeshLambertMaterial(),
  ];
  const side = Math.ceil(Math.sqrt(count));
  const cubes = Array.from({ length: count }, () => new THREE.Mesh(geometry, material));
  const instanced = isInstanced && new THREE.InstancedMesh(geometry, material, count);
  const camera = new THREE.PerspectiveCamera(60, WIDTH / HEIGHT, 1, 2 * side);
  camera.position.set(side / 2, side / 2, side);
  function step(frame) {
    if (frame && !isMoving) return;
    cubes.forEach((cube, at) => {
      cube.position.set(at % side, Math.floor(at / side), Math.sin(frame + at) / 10);
      if (instanced) instanced.setMatrixAt(at, cube.matrix.setPosition(cube.position));
    });
    if (instanced) instanced.instanceMatrix.needsUpdate = true;
  }
  return { scene: lit(...(instanced ? [instanced] : cubes)), camera, step };
}

export const scenes = {
  munich,
  munich_antialias: () => munich({ antialias: true }),
  munich_720p: async () => ({ ...(await munich()), scale: 2 }),
  city,
  open_100: () => open(100),
  open_2000: () => open(2000),
  open_2000_moving: () => open(2000, { isMoving: true }),
  open_20000_instances_moving: () => open(20000, { isMoving: true, isInstanced: true }),
};

export async function measure(name) {
  const { scene, camera, step, options, scale = 1 } = await scenes[name]();
  const renderers = [0, 1].map(() => new THREE.WebGLRenderer(options));
  for (const each of renderers) each.setSize(scale * WIDTH, scale * HEIGHT);
  await attach(renderers[1]);
  const sums = renderers.map(() => ({ frame: 0, page: 0, calls: 0, early: 0 }));
  const pixel = new Uint8Array(4);

  for (let frame = 0; frame < WARM_UP + FRAMES; frame++) {
    step(frame);
    for (const at of frame % 2 ? [0, 1] : [1, 0]) {
      const gl = renderers[at].getContext();
      const start = performance.now();
      renderers[at].render(scene, camera);
      const submitted = performance.now();
      gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
      const elapsed = performance.now() - start;
      if (frame < WARM_UP) {
        sums[at].early += elapsed;
        continue;
      }
      sums[at].frame += elapsed;
      sums[at].page += submitted - start;
      sums[at].calls += renderers[at].info.render.calls;
    }
    await new Promise(requestAnimationFrame);
  }
  const pair = (key, digits) =>
    sums.map((each) => (each[key] / FRAMES).toFixed(digits)).join(" / ");
  const speed = (key) => `${(sums[0][key] / sums[1][key]).toFixed(2)}x`;
  return {
    "frame, ms": pair("frame", 1),
    "frame rate": speed("frame"),
    [`first ${WARM_UP} frames`]: speed("early"),
    "in render(), ms": pair("page", 2),
    "draw calls": pair("calls", 0),
  };
}
