// One draw call of three.js, and the objects that stand for it in viscull's scene.
import * as THREE from "three";
import { Mesh } from "../mesh.js";
import type { Changes } from "./changes.js";
import type { Traits } from "./materials.js";
import type { Role } from "./meshes.js";
import { BOUNDS } from "./meshes.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";
import type { Shapes } from "./shapes.js";

/** The id of a slot that has no object. It is always drawn. */
export const NO_ID = -1;

/** What three.js keeps private in a BatchedMesh. */
export interface Batch extends THREE.BatchedMesh {
  _instanceInfo?: { visible: boolean; active: boolean; geometryIndex: number }[];
  _geometryInfo: { count: number }[];
  _matricesTexture: THREE.DataTexture;
  _indirectTexture: THREE.DataTexture;
  _multiDrawCounts: Int32Array;
  _multiDrawCount: number;
}

export interface Placing {
  changes: Changes;
  isWorthPreparing(triangles: number): boolean;
}

const local = new THREE.Matrix4();
const product = new THREE.Matrix4();
const NO_MATRICES = new Float32Array(0);

export function areEqual(a: ArrayLike<number>, b: ArrayLike<number>, first = 0): boolean {
  for (let at = first; at < first + 16; at++) {
    if (a[at] !== b[at]) return false;
  }
  return true;
}

function isUsable(m: ArrayLike<number>): boolean {
  let size = 0;
  for (let at = 0; at < 15; at++) size += Math.abs(m[at]);
  return (
    size < 1e15 && Math.abs(m[3]) + Math.abs(m[7]) + Math.abs(m[11]) + Math.abs(m[15] - 1) < 1e-12
  );
}

/** The attribute or the texture that holds the matrices of an object's instances. */
function matricesOf(object: THREE.Object3D): { version: number } | undefined {
  return (object as THREE.InstancedMesh).instanceMatrix ?? (object as Batch)._matricesTexture;
}

/** It has a slot for each instance, or a single one for a plain mesh. */
export class Part {
  /** The number of the last pass that drew it. */
  pass = -1;
  material: THREE.Material | undefined;
  traits: Traits | undefined;
  obstacle: Obstacle | undefined;
  mayBeCulled = false;
  /** In indices. */
  start = 0;
  count = 0;
  /** How many of its slots have an object, and how many of those the last pass left out. */
  placed = 0;
  culled = 0;
  readonly ids: number[] = [];
  /** A copy of the instances' matrices, made when they were last marked for upload. */
  locals = NO_MATRICES;

  readonly #meshes: (Mesh | undefined)[] = [];
  readonly #world = new Array<number>(16).fill(Number.NaN);
  #source: { version: number } | undefined;
  #sourceVersion = -1;
  #shapes: Shapes | undefined;
  #generation = -1;
  #role: Role = BOUNDS;
  #meshObstacle: Obstacle | undefined;

  /** Whether the last pass left out all of it. */
  get isCulled(): boolean {
    return this.culled > 0 && this.culled === this.ids.length;
  }

  /** Whether its geometry has changed, or been disposed of, since it was placed. */
  get isStale(): boolean {
    return this.#shapes?.generation !== this.#generation;
  }

  /** Returns what kept a slot from being placed as asked. */
  place(
    object: THREE.Object3D,
    shapes: Shapes,
    role: Role,
    placing: Placing,
  ): Obstacle | undefined {
    const { changes } = placing;
    const hasMoved = !areEqual(this.#world, object.matrixWorld.elements);
    const batch = (object as Batch).isBatchedMesh ? (object as Batch) : undefined;
    const source = matricesOf(object);
    const count =
      batch?._instanceInfo?.length ?? (source ? (object as THREE.InstancedMesh).count : 1);
    const isUploaded =
      source !== this.#source || (source && source.version !== this.#sourceVersion);
    const isSettled =
      this.#meshObstacle === undefined || this.#meshObstacle === obstacles.TRANSFORM;
    const hasSameMeshes =
      isSettled &&
      shapes === this.#shapes &&
      shapes.generation === this.#generation &&
      role === this.#role;
    if (hasSameMeshes && !batch && !hasMoved && !isUploaded && count === this.ids.length)
      return this.#meshObstacle;

    object.matrixWorld.toArray(this.#world);
    this.#shapes = shapes;
    this.#generation = shapes.generation;
    this.#role = role;
    this.#source = source;
    this.#sourceVersion = source?.version ?? 0;
    this.#meshObstacle = undefined;
    if (count !== this.ids.length) this.#resize(count, changes);
    if (!source) {
      const mesh = this.#meshFor(this.start, this.count, role, placing);
      if (hasMoved || mesh !== this.#meshes[0]) this.#setSlot(0, mesh, object.matrixWorld, changes);
      return this.#meshObstacle;
    }

    const before = this.locals;
    if (isUploaded || before.length < 16 * count) {
      const array = batch
        ? batch._matricesTexture.image.data
        : (object as THREE.InstancedMesh).instanceMatrix.array;
      this.locals = (array as Float32Array).slice(0, 16 * count);
    }
    const meshAt = this.#meshesBySlot(batch, placing);
    for (let slot = 0; slot < count; slot++) {
      const isStill =
        !hasMoved && (before === this.locals || areEqual(before, this.locals, 16 * slot));
      if (isStill && this.#meshes[slot] && this.#meshes[slot] === meshAt(slot, role)) continue;
      local.fromArray(this.locals, 16 * slot);
      // three.js turns the faces of a mirrored object around, but not those of a mirrored instance.
      const mesh = meshAt(slot, local.determinant() > 0 ? role : BOUNDS);
      this.#setSlot(slot, mesh, product.multiplyMatrices(object.matrixWorld, local), changes);
    }
    return this.#meshObstacle;
  }

  /** Whether the object is still where `place` found it. */
  isInPlace(object: THREE.Object3D): boolean {
    if (!this.placed) return true;
    const source = matricesOf(object);
    const { isInstancedMesh, count } = object as THREE.InstancedMesh;
    return (
      areEqual(this.#world, object.matrixWorld.elements) &&
      source === this.#source &&
      (!source || source.version === this.#sourceVersion) &&
      (!isInstancedMesh || count === this.ids.length)
    );
  }

  /** Call it with each pass's range. A geometry whose range moves is treated as deforming. */
  setRange(start: number, count: number, shapes: Shapes): void {
    if (start === this.start && count === this.count) return;
    if (shapes === this.#shapes && shapes.generation === this.#generation) shapes.changed();
    [this.start, this.count, this.#shapes] = [start, count, undefined];
  }

  clear(changes: Changes): void {
    this.#resize(0, changes);
    this.locals = NO_MATRICES;
    this.#shapes = this.#source = undefined;
  }

  #meshesBySlot(
    batch: Batch | undefined,
    placing: Placing,
  ): (slot: number, role: Role) => Mesh | undefined {
    // By geometry and role. Null stands for no mesh.
    const known: (Mesh | null)[] = [];
    return (slot, role) => {
      const instance = batch?._instanceInfo?.[slot];
      if (instance && !(instance.active && instance.visible)) return undefined;
      const key = 4 * (instance?.geometryIndex ?? 0) + role;
      if (known[key] === undefined) {
        const range = (instance && batch?.getGeometryRangeAt(instance.geometryIndex)) ?? this;
        known[key] = this.#meshFor(range.start, range.count, role, placing) ?? null;
      }
      return known[key] ?? undefined;
    };
  }

  #meshFor(start: number, count: number, role: Role, placing: Placing): Mesh | undefined {
    const found = (this.#shapes as Shapes).get(start, count, role, placing.isWorthPreparing);
    if (found instanceof Mesh) return found;
    this.#meshObstacle = found;
    return found === obstacles.TOO_LARGE ? this.#meshFor(start, count, BOUNDS, placing) : undefined;
  }

  #resize(count: number, changes: Changes): void {
    for (let slot = count; slot < this.ids.length; slot++)
      this.#setSlot(slot, undefined, local, changes);
    while (this.ids.length < count) this.ids.push(NO_ID);
    this.ids.length = this.#meshes.length = count;
  }

  #setSlot(
    slot: number,
    wanted: Mesh | undefined,
    { elements }: THREE.Matrix4,
    changes: Changes,
  ): void {
    const mesh = wanted && isUsable(elements) ? wanted : undefined;
    if (mesh !== wanted) this.#meshObstacle ??= obstacles.TRANSFORM;
    const old = this.#meshes[slot];
    if (mesh === old) {
      if (mesh) changes.move(this.ids[slot], elements);
      return;
    }
    if (old) changes.removed.push(this.ids[slot]);
    this.ids[slot] = NO_ID;
    this.#meshes[slot] = mesh;
    this.placed += Number(!!mesh) - Number(!!old);
    if (mesh) changes.add(mesh, elements, this.ids, slot);
  }
}
