// Draws some of the instances of an InstancedMesh or a BatchedMesh, and leaves it as it was.
import * as THREE from "three";
import type { Saving } from "./items.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";
import type { Batch, Part } from "./part.js";
import { NO_ID } from "./part.js";

/** By id, 1 for the objects that are drawn. */
export type Kept = Uint8Array;

const isPlainFloats = (
  attribute: THREE.InstancedBufferAttribute,
  itemSize: number,
  count: number,
) =>
  attribute.array instanceof Float32Array &&
  attribute.itemSize === itemSize &&
  attribute.meshPerAttribute === 1 &&
  attribute.count >= count;

// Following more would hold up a frame for longer than culling them could make up for.
const MAX_INSTANCES = 200_000;
// The draws within a batch's one call cost about this share of a call each.
const CALLS_PER_BATCHED_DRAW = 0.25;

/** What keeps the adapter from following an object's instances, if it has any. */
export function obstacleOfInstances(object: THREE.Object3D, group: unknown): Obstacle | undefined {
  const mesh = object as THREE.InstancedMesh;
  const batch = object as Batch;
  let isKnown = !("instanceMatrix" in object);
  if (mesh.isInstancedMesh) {
    if (mesh.count > MAX_INSTANCES) return obstacles.TOO_MANY;
    isKnown = mesh.count >>> 0 === mesh.count && isPlainFloats(mesh.instanceMatrix, 16, mesh.count);
  } else if (batch.isBatchedMesh) {
    isKnown =
      !group &&
      !!(
        batch._instanceInfo &&
        batch._geometryInfo &&
        batch._indirectTexture &&
        batch._multiDrawCounts
      );
  }
  return isKnown ? undefined : obstacles.UNREADABLE;
}

/** An estimate, which goes by the last time that the batch was drawn. */
export function savingInBatch(batch: Batch, part: Part): Saving {
  // three.js itself leaves out the instances that are outside the view.
  const outside = batch._multiDrawCount && part.placed - batch._multiDrawCount;
  const count = Math.max(0, part.culled - outside);
  const indices = batch._geometryInfo.reduce((sum, each) => sum + each.count, 0);
  return {
    draws: count * CALLS_PER_BATCHED_DRAW,
    triangles: (count * indices) / 3 / batch._geometryInfo.length,
  };
}

/** Whether its instances differ only in their matrices and colours. */
export function canCompact({
  geometry,
  instanceColor,
  count,
  morphTexture,
}: THREE.InstancedMesh): boolean {
  const isInstanced = (each: object) =>
    "meshPerAttribute" in ("data" in each ? (each.data as object) : each);
  return (
    !morphTexture &&
    (!instanceColor || isPlainFloats(instanceColor, 3, count)) &&
    !Object.values(geometry.attributes).some(isInstanced)
  );
}

export function drawSomeOfBatch(batch: Batch, part: Part, kept: Kept, draw: () => void): void {
  const counts = batch._multiDrawCounts;
  const saved = counts.slice(0, batch._multiDrawCount);
  const slots = batch._indirectTexture.image.data as Uint32Array;
  for (let at = 0; at < saved.length; at++) {
    if (kept[part.ids[slots[at]]] === 0) counts[at] = 0;
  }
  try {
    draw();
  } finally {
    counts.set(saved);
  }
}

/** An instanced attribute whose buffer the adapter fills itself. */
class Stream extends THREE.InstancedBufferAttribute {
  readonly isGLBufferAttribute = true;
  readonly elementSize = 4;
  readonly type: number;
  readonly buffer: WebGLBuffer;
  #values = new Float32Array(0);

  constructor(
    readonly gl: WebGL2RenderingContext,
    itemSize: number,
  ) {
    super(new Float32Array(0), itemSize);
    this.type = gl.FLOAT;
    this.buffer = gl.createBuffer();
  }

  fill(from: ArrayLike<number>, ids: number[], kept: Kept): void {
    const { gl, itemSize } = this;
    if (this.#values.length < itemSize * ids.length)
      this.#values = new Float32Array(itemSize * ids.length);
    const to = this.#values;
    let length = 0;
    for (let slot = 0; slot < ids.length; slot++) {
      if (ids[slot] !== NO_ID && !kept[ids[slot]]) continue;
      for (let at = itemSize * slot; at < itemSize * (slot + 1); at++) to[length++] = from[at];
    }
    gl.bindBuffer(gl.ARRAY_BUFFER, this.buffer);
    gl.bufferData(gl.ARRAY_BUFFER, to.subarray(0, length), gl.STREAM_DRAW);
  }
}

/** Draws the kept instances from buffers of its own, so the program's buffers still serve shadows. */
export class Compactor {
  readonly #gl: WebGL2RenderingContext;
  #streams: { instanceMatrix: Stream; instanceColor: Stream } | undefined;
  /** A copy of a mesh that holds the streams, and is in a scene just until three.js has seen them. */
  #carrier: THREE.Mesh | undefined;
  #isReady = false;

  constructor(gl: WebGL2RenderingContext) {
    this.#gl = gl;
  }

  /** If it is not ready yet, it will be in the next pass. */
  prepare(mesh: THREE.InstancedMesh): boolean {
    if (this.#isReady || this.#carrier) return this.#isReady;
    this.#streams ??= {
      instanceMatrix: new Stream(this.#gl, 16),
      instanceColor: new Stream(this.#gl, 3),
    };
    // three.js learns of a buffer only by finding it in a scene. The carrier draws nothing.
    const overrides = {
      ...this.#streams,
      geometry: mesh.geometry,
      visible: true,
      frustumCulled: false,
      children: [],
      material: { visible: false },
      // three.js asks this just before it registers the buffers.
      layers: { test: () => (this.#isReady = true) },
      hasEventListener: () => true,
    };
    this.#carrier = Object.assign(Object.create(mesh), overrides);
    // The carrier must not bring a geometry back to the GPU.
    mesh.geometry.addEventListener("dispose", this.#dropCarrier);
    return false;
  }

  /** Call it just before three.js traverses a scene, and call what it returns just after. */
  introduce(scene: THREE.Object3D): (() => void) | undefined {
    const carrier = this.#carrier;
    if (!carrier) return undefined;
    scene.children.push(carrier);
    return () => {
      scene.children.splice(scene.children.lastIndexOf(carrier), 1);
      if (this.#isReady) this.#dropCarrier();
    };
  }

  draw(mesh: THREE.InstancedMesh, part: Part, kept: Kept, draw: () => void): void {
    const { instanceMatrix, instanceColor, count } = mesh;
    const streams = this.#streams as { instanceMatrix: Stream; instanceColor: Stream };
    streams.instanceMatrix.fill(part.locals, part.ids, kept);
    if (instanceColor) streams.instanceColor.fill(instanceColor.array, part.ids, kept);
    mesh.instanceMatrix = streams.instanceMatrix;
    mesh.instanceColor &&= streams.instanceColor;
    mesh.count -= part.culled;
    try {
      draw();
    } finally {
      Object.assign(mesh, { instanceMatrix, instanceColor, count });
    }
  }

  readonly #dropCarrier = (): void => {
    this.#carrier?.geometry.removeEventListener("dispose", this.#dropCarrier);
    this.#carrier = undefined;
  };

  dispose(): void {
    this.#dropCarrier();
    for (const { buffer } of Object.values(this.#streams ?? {})) this.#gl.deleteBuffer(buffer);
  }
}
