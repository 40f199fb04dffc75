import * as THREE from "three";
import { attach } from "viscull/three";
import { makeCity } from "./city.js";
import { Controls } from "./controls.js";
import { filesOf, readWorld } from "./files.js";
import { FrozenView } from "./frozen.js";
import { Meter } from "./meter.js";
import type { World } from "./world.js";

const element = (id: string) => document.getElementById(id) as HTMLElement;
const press = (id: string, isPressed: boolean) =>
  element(id).setAttribute("aria-pressed", String(isPressed));
const figure = (count: number) => count.toLocaleString("en-US");

/** Always as text, since it may hold the name of a file or a node. */
function say(text: string): void {
  element("message").textContent = text;
}
addEventListener("error", ({ message }) => say(message));

const canvas = element("view");
const renderer = new THREE.WebGLRenderer({ canvas });
// This is the one line that a program needs. With no backoff, the switch always shows its effect.
const attachment = await attach(renderer, { backoff: false });

const scene = new THREE.Scene();
const sky = new THREE.Color(0xbcd8f0);
const sun = new THREE.DirectionalLight(0xfff2dd, 1.8);
sun.position.set(2, 3, 1.2);
scene.background = sky;
scene.add(sun, new THREE.HemisphereLight(0xffffff, 0x8d8577, 1.7));
// Nothing moves, so three.js need not work out the matrices again in every frame.
scene.matrixWorldAutoUpdate = false;

const camera = new THREE.PerspectiveCamera(60);
const controls = new Controls(camera, canvas, explainObjectAt);
const meter = new Meter();
let world: World;
let frozen: { view: FrozenView; camera: THREE.Camera; wasFlying: boolean } | undefined;
let isCulling = true;
let latestOpening = 0;

function enter(next: World): void {
  if (frozen) toggleFreeze();
  if (world) free(world.root);
  world = next;
  scene.add(world.root).updateMatrixWorld();
  camera.near = Math.min(world.speed / 25, world.size / 100);
  camera.far = 3 * world.size;
  controls.enter(world);
  press("fly", controls.isFlying);
  meter.clear();
  resize();
}

function free(root: THREE.Object3D): void {
  root.removeFromParent().traverse((object) => {
    const { geometry, material = [] } = object as THREE.Mesh;
    geometry?.dispose();
    for (const each of [material].flat()) {
      for (const value of Object.values(each)) if (value?.isTexture) value.dispose();
      each.dispose();
    }
  });
}

function resize(): void {
  renderer.setPixelRatio(Math.min(devicePixelRatio, 2));
  renderer.setSize(innerWidth, innerHeight, false);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
}

function toggleCulling(): void {
  if (frozen) toggleFreeze();
  isCulling = !isCulling;
  attachment.enabled = isCulling;
  press("culling", isCulling);
}

function toggleFlying(): void {
  controls.endTour();
  controls.isFlying = !controls.isFlying;
  press("fly", controls.isFlying);
}

function toggleFreeze(): void {
  if (frozen) {
    frozen.view.restore();
    free(frozen.view.overlay);
    camera.position.copy(frozen.camera.position);
    camera.rotation.copy(frozen.camera.rotation);
    controls.isFlying = frozen.wasFlying;
    frozen = undefined;
    say("");
  } else {
    attachment.enabled = true;
    renderer.render(scene, camera);
    const view = new FrozenView(world.root, camera, attachment);
    frozen = { view, camera: camera.clone(), wasFlying: controls.isFlying };
    scene.add(view.overlay);
    // Step back and up, to see the frozen camera's view from outside.
    controls.endTour();
    controls.isFlying = true;
    camera.rotation.x = -0.6;
    camera.translateZ(Math.min(world.size / 2, 22 * world.speed)).rotation.x = -0.42;
    say(
      `Meshes that the frozen camera draws: ${figure(view.drawn)}. Culled, and shown in red: ${figure(view.culled)}.`,
    );
  }
  attachment.enabled = isCulling && !frozen;
  scene.background = frozen ? null : sky;
  press("freeze", !!frozen);
  press("fly", controls.isFlying);
}

function explainObjectAt(x: number, y: number): void {
  if (frozen) return;
  const raycaster = new THREE.Raycaster();
  raycaster.setFromCamera(
    new THREE.Vector2((2 * x) / innerWidth - 1, 1 - (2 * y) / innerHeight),
    camera,
  );
  const object = raycaster.intersectObject(world.root)[0]?.object;
  say(
    object ? `${object.userData.name ?? (object.name || "A mesh")}: ${attachment.why(object)}` : "",
  );
}

async function open(files: File[]): Promise<void> {
  const main = files.find(({ name }) => /\.(glb|gltf)$/i.test(name)) ?? files[0];
  if (!main) return;
  const opening = ++latestOpening;
  say(`Reading ${main.name}…`);
  try {
    const { world: read, missing } = await readWorld(main, files, renderer);
    if (opening !== latestOpening) return;
    enter(read);
    say(
      `This is ${main.name}.${missing.length ? ` It is drawn without ${missing.join(", ")}.` : ""}`,
    );
  } catch (error) {
    const reason = error instanceof Error ? error.message : "its data is damaged.";
    if (opening === latestOpening) say(`${main.name} could not be read: ${reason}`);
  }
}

const picker = element("files") as HTMLInputElement;
const actions = [
  { id: "culling", code: "KeyC", run: toggleCulling },
  { id: "freeze", code: "KeyF", run: toggleFreeze },
  { id: "fly", code: "KeyG", run: toggleFlying },
  { id: "open", code: "KeyO", run: () => picker.click() },
];
for (const { id, run } of actions) element(id).addEventListener("click", run);
addEventListener("keydown", ({ code, repeat, ctrlKey, metaKey }) => {
  if (!repeat && !ctrlKey && !metaKey) actions.find((each) => each.code === code)?.run();
});
addEventListener("resize", resize);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  filesOf(event.dataTransfer as DataTransfer).then(open, () =>
    say("The folder could not be read."),
  );
});
picker.addEventListener("change", () => {
  open(Array.from(picker.files ?? []));
  picker.value = "";
});

const blocks = Number(new URLSearchParams(location.search).get("blocks")) || 30;
enter(makeCity(THREE.MathUtils.clamp(Math.round(blocks), 2, 100)));
say(
  "Switch culling off: the picture stays the same, and the frames slow down. Freeze shows what is left out.",
);

let previous: number | undefined;
renderer.setAnimationLoop(() => {
  const start = performance.now();
  const interval = start - (previous ?? start);
  previous = start;
  controls.update(Math.min(interval / 1000, 0.2));
  renderer.render(scene, camera);
  if (frozen) return;
  const { calls } = renderer.info.render;
  meter.record(
    { isCulled: isCulling, calls, interval, duration: performance.now() - start },
    () => calls + (attachment.stats?.savedCalls ?? 0),
  );
});
