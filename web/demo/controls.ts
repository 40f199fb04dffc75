// Walking and flying, with keys and a mouse or with two thumbs.
import * as THREE from "three";
import type { World } from "./world.js";

// Right, up and backward.
const KEYS: Record<string, [number, number, number]> = {
  KeyW: [0, 0, -1],
  KeyS: [0, 0, 1],
  KeyA: [-1, 0, 0],
  KeyD: [1, 0, 0],
  KeyE: [0, 1, 0],
  KeyQ: [0, -1, 0],
  ArrowUp: [0, 0, -1],
  ArrowDown: [0, 0, 1],
  ArrowLeft: [-1, 0, 0],
  ArrowRight: [1, 0, 0],
};
const RADIANS_PER_PIXEL = 0.004;
const STICK_REACH = 50; // in pixels, for a walking pace
const TAP_REACH = 6;

interface Drag {
  start: THREE.Vector2;
  last: THREE.Vector2;
  isStick: boolean;
}

export class Controls {
  isFlying = false;
  readonly #camera: THREE.Camera;
  readonly #held = new Set<string>();
  readonly #drags = new Map<number, Drag>();
  #world: World | undefined;
  #tourSeconds: number | undefined;

  constructor(camera: THREE.Camera, canvas: HTMLElement, onTap: (x: number, y: number) => void) {
    this.#camera = camera;
    camera.rotation.order = "YXZ";
    addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      this.#held.add(event.code);
      if (event.code in KEYS) this.endTour();
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    addEventListener("blur", () => this.#held.clear());

    canvas.addEventListener("pointerdown", (event) => {
      const start = new THREE.Vector2(event.clientX, event.clientY);
      const isStick = event.pointerType === "touch" && start.x < innerWidth / 2;
      this.#drags.set(event.pointerId, { start, last: start.clone(), isStick });
      canvas.setPointerCapture(event.pointerId);
      this.endTour();
    });
    canvas.addEventListener("pointermove", ({ pointerId, clientX, clientY }) => {
      const drag = this.#drags.get(pointerId);
      if (drag && !drag.isStick) this.#turn(clientX - drag.last.x, clientY - drag.last.y);
      drag?.last.set(clientX, clientY);
    });
    canvas.addEventListener("pointerup", ({ pointerId }) => {
      const drag = this.#drags.get(pointerId);
      if (drag && drag.last.distanceTo(drag.start) < TAP_REACH) onTap(drag.last.x, drag.last.y);
    });
    canvas.addEventListener("lostpointercapture", ({ pointerId }) => this.#drags.delete(pointerId));
  }

  enter(world: World): void {
    this.#world = world;
    this.#tourSeconds = matchMedia("(prefers-reduced-motion)").matches ? undefined : 0;
    this.isFlying = world.isFlying;
    this.#camera.position.copy(world.eye);
    this.#camera.rotation.set(world.pitch, world.yaw, 0);
  }

  endTour(): void {
    this.#tourSeconds = undefined;
  }

  update(seconds: number): void {
    const world = this.#world as World;
    const { position, rotation } = this.#camera;
    if (world.tour && this.#tourSeconds !== undefined) {
      this.#tourSeconds += seconds;
      rotation.y = world.tour(this.#tourSeconds, position);
      return;
    }
    const isHurrying = this.#held.has("ShiftLeft") || this.#held.has("ShiftRight");
    const step = this.#wantedDirection().multiplyScalar(
      seconds * world.speed * (isHurrying ? 4 : 1),
    );
    if (this.isFlying) {
      position.add(step.applyEuler(rotation).multiplyScalar(4));
      return;
    }
    step.setY(0).applyAxisAngle(THREE.Object3D.DEFAULT_UP, rotation.y);
    // Each axis is tried alone, so that a walker slides along a wall. One who has landed in a building may leave.
    const isFree = (x: number, z: number) =>
      !world.isBlocked?.(x, z) || world.isBlocked(position.x, position.z);
    if (isFree(position.x + step.x, position.z)) position.x += step.x;
    if (isFree(position.x, position.z + step.z)) position.z += step.z;
    position.y = THREE.MathUtils.damp(position.y, world.eye.y, 4, seconds);
  }

  #wantedDirection(): THREE.Vector3 {
    const direction = new THREE.Vector3();
    for (const code of this.#held) direction.add(new THREE.Vector3(...(KEYS[code] ?? [])));
    direction.normalize();
    for (const { isStick, start, last } of this.#drags.values()) {
      const lean = last.clone().sub(start).divideScalar(STICK_REACH).clampLength(0, 3);
      if (isStick) direction.add({ x: lean.x, y: 0, z: lean.y });
    }
    return direction;
  }

  #turn(right: number, down: number): void {
    const { rotation } = this.#camera;
    rotation.y -= right * RADIANS_PER_PIXEL;
    rotation.x = THREE.MathUtils.clamp(rotation.x - down * RADIANS_PER_PIXEL, -1.5, 1.5);
  }
}
