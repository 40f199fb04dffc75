// The entries of three.js's list of draw calls.
import type * as THREE from "three";

export interface Item {
  object: THREE.Object3D;
  geometry: THREE.BufferGeometry;
  material: THREE.Material;
  group: THREE.GeometryGroup | null;
}

/** The drawing that culling has spared. */
export interface Saving {
  draws: number;
  triangles: number;
}

export type DrawList = Record<"opaque" | "transmissive" | "transparent", Item[]>;

/** The number of a geometry's indices, or of its vertices if it has none. */
export function lengthOf({ index, attributes }: THREE.BufferGeometry): number {
  return (index ?? attributes.position)?.count ?? 0;
}

/** The first index that is drawn. */
export function startOf({ geometry, group }: Item): number {
  return Math.max(0, geometry.drawRange.start, group ? group.start : 0);
}

/** How many indices are drawn, of a geometry that has `length`. */
export function countOf(item: Item, length: number): number {
  const { start, count } = item.geometry.drawRange;
  const end = Math.min(
    length,
    start + count,
    item.group ? item.group.start + item.group.count : length,
  );
  return Math.max(0, Math.floor(end - startOf(item)));
}

// A draw call costs about as much as this many triangles.
const TRIANGLES_PER_DRAW = 1000;
const ALWAYS_PREPARED = 50_000;
const PREPARED_PER_OTHER = 10;
const MAX_PREPARED = 500_000;

/**
 * Preparing an occluder takes far longer than drawing it. So a large mesh becomes one only if there
 * is enough for it to hide, and a huge one never does.
 */
export function preparationRule(items: Item[]): (triangles: number) => boolean {
  const weightOf = (item: Item) => {
    const { isInstancedMesh, count } = item.object as THREE.InstancedMesh;
    const draws = (item.object as THREE.BatchedMesh).instanceCount ?? 1;
    return (
      TRIANGLES_PER_DRAW * draws +
      (countOf(item, lengthOf(item.geometry)) / 3) * (isInstancedMesh ? count : 1)
    );
  };
  let total: number | undefined;
  return (triangles) => {
    if (triangles <= ALWAYS_PREPARED) return true;
    total ??= items.reduce((sum, item) => sum + weightOf(item), 0);
    return triangles <= Math.min(PREPARED_PER_OTHER * (total - triangles), MAX_PREPARED);
  };
}
