// Makes a mesh of a range of a three.js geometry.
import * as THREE from "three";
import { Mesh } from "../mesh.js";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";

/** A side that is drawn and occludes, or BOUNDS for what hides nothing and needs only its box. */
export type Role = THREE.Side | typeof BOUNDS;
export const BOUNDS = 3;

export type Attribute = THREE.BufferAttribute | THREE.InterleavedBufferAttribute;

export function buildMesh(
  position: Attribute | undefined,
  index: THREE.BufferAttribute | null,
  start: number,
  count: number,
  role: Role,
): Mesh | Obstacle {
  // A program may free an array once it is uploaded.
  const isReadable = position?.array && position.itemSize >= 3 && (!index || index.array);
  if (!isReadable || "isInstancedBufferAttribute" in position || !Number.isInteger(start))
    return obstacles.UNREADABLE;
  const indices = new Uint32Array(Math.floor(count / 3) * 3).map((_, at) =>
    index ? index.getX(start + at) : start + at,
  );
  // WebGL takes the greatest index of a type as a break, and regroups the indices after it.
  const restart = index ? 256 ** index.array.BYTES_PER_ELEMENT - 1 : Infinity;
  if (indices.some((each) => each >= position.count || each === restart))
    return obstacles.UNREADABLE;

  const positions = usedPositions(position, indices);
  try {
    if (role === BOUNDS) return new Mesh(boundsOf(positions), [0, 1, 1], { opaque: false });
    return new Mesh(positions, role === THREE.BackSide ? indices.reverse() : indices, {
      twoSided: role === THREE.DoubleSide,
    });
  } catch {
    // A coordinate is not finite, or memory has run out.
    return obstacles.UNREADABLE;
  }
}

/** Numbers the vertices afresh, since a group or a batch's geometry uses few of them. */
function usedPositions(position: Attribute, indices: Uint32Array): Float64Array {
  const positions = new Float64Array(3 * Math.min(indices.length, position.count));
  const numbers: number[] | Uint32Array =
    position.count > 4 * indices.length ? [] : new Uint32Array(position.count);
  let count = 0;
  for (let at = 0; at < indices.length; at++) {
    const vertex = indices[at];
    if (!numbers[vertex]) {
      positions[3 * count] = position.getX(vertex);
      positions[3 * count + 1] = position.getY(vertex);
      positions[3 * count + 2] = position.getZ(vertex);
      numbers[vertex] = ++count;
    }
    indices[at] = numbers[vertex] - 1;
  }
  return positions.subarray(0, 3 * count);
}

/** The least corner, and then the greatest. */
function boundsOf(positions: Float64Array): number[] {
  const [x = 0, y = 0, z = 0] = positions;
  const corners = [x, y, z, x, y, z];
  positions.forEach((value, at) => {
    corners[at % 3] = Math.min(corners[at % 3], value);
    corners[3 + (at % 3)] = Math.max(corners[3 + (at % 3)], value);
  });
  return corners;
}
