// A generated city. Every building, car and tree is a mesh of its own, as in most loaded scenes.
import * as THREE from "three";
import type { World } from "./world.js";

const PITCH = 52; // from one street to the next
const LOT = 19; // a block has two lots each way
const STOREY = 3.2;
const EYE_HEIGHT = 1.7;

/** Lehmer's generator, so that the city is the same for everyone. */
function seededRandom(): () => number {
  let state = 20240611;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

function windowTexture(): THREE.Texture {
  const canvas = Object.assign(document.createElement("canvas"), { width: 64, height: 64 });
  const context = canvas.getContext("2d") as CanvasRenderingContext2D;
  for (const [color, x, y, width, height] of [
    ["#fff", 0, 0, 64, 64],
    ["#d4d4d4", 15, 11, 34, 42],
    ["#44596e", 18, 14, 13, 34],
    ["#526a80", 33, 14, 13, 34],
  ] as const) {
    context.fillStyle = color;
    context.fillRect(x, y, width, height);
  }
  const texture = new THREE.CanvasTexture(canvas);
  texture.wrapS = texture.wrapT = THREE.RepeatWrapping;
  texture.colorSpace = THREE.SRGBColorSpace;
  return texture;
}

/** A box that stands on y = 0. */
const box = (width: number, height: number, depth: number) =>
  new THREE.BoxGeometry(width, height, depth).translate(0, height / 2, 0);

function buildingGeometry(storeys: number): THREE.BufferGeometry {
  const geometry = box(LOT, storeys * STOREY, LOT);
  const { uv, normal } = geometry.attributes;
  for (let at = 0; at < uv.count; at++) {
    const isWall = normal.getY(at) === 0;
    uv.setXY(at, isWall ? uv.getX(at) * 6 : 0.05, isWall ? uv.getY(at) * storeys : 0.05);
  }
  return geometry;
}

function carGeometry(): THREE.BufferGeometry {
  const xs = [
    -2.1, -2.1, -1.5, -1.1, 0.5, 1.1, 2.1, 2.1, 1.7, 1.5, 1.1, 0.9, -0.9, -1.1, -1.5, -1.7,
  ];
  const ys = [0.3, 0.9, 0.95, 1.45, 1.45, 0.95, 0.8, 0.3, 0.3, 0, 0, 0.3, 0.3, 0, 0, 0.3];
  const side = new THREE.Shape(xs.map((x, at) => new THREE.Vector2(x, ys[at])));
  return new THREE.ExtrudeGeometry(side, { depth: 1.7, bevelEnabled: false }).translate(
    0,
    0,
    -0.85,
  );
}

export function makeCity(blocks: number): World {
  const random = seededRandom();
  const pick = <T>(list: T[]) => list[Math.floor(random() * list.length)];
  const paints = (colors: number[], map: THREE.Texture | null = null) =>
    colors.map((color) => new THREE.MeshLambertMaterial({ color, map }));
  const walls = paints(
    [0xe8d5b5, 0xd9a58a, 0xc9d3dc, 0xf0e6d2, 0xb98672, 0xc7cdb4],
    windowTexture(),
  );
  const cars = paints([0xc0392b, 0x2e6da4, 0xf1c40f, 0xecf0f1, 0x2c3e50]);
  const leaves = paints([0x4f8a3c, 0x69a04a]);
  const [asphalt, paving, bark, roofing] = paints([0x4a4e55, 0xa9a9a4, 0x6b4f3a, 0x8a8f96]);
  const buildings = [4, 5, 5, 6, 6, 7, 8, 9, 12, 16].map(buildingGeometry);
  const shapes = {
    pavement: box(2 * LOT + 6, 0.15, 2 * LOT + 6),
    tank: new THREE.CylinderGeometry(1.6, 1.6, 3, 12).translate(0, 1.5, 0),
    trunk: box(0.3, 2.6, 0.3),
    crown: new THREE.IcosahedronGeometry(1.4, 1).translate(0, 3.6, 0),
    car: carGeometry(),
  };

  const root = new THREE.Group();
  function add(
    name: string,
    geometry: THREE.BufferGeometry,
    material: THREE.Material,
    x: number,
    y: number,
    z: number,
  ) {
    const mesh = new THREE.Mesh(geometry, material);
    mesh.name = name;
    mesh.position.set(x, y, z);
    root.add(mesh);
    return mesh;
  }

  function addBlock(x: number, z: number): void {
    add("pavement", shapes.pavement, paving, x, 0, z);
    for (const [dx, dz] of [
      [-1, -1],
      [-1, 1],
      [1, -1],
      [1, 1],
    ]) {
      const [lotX, lotZ] = [x + (dx * LOT) / 2, z + (dz * LOT) / 2];
      const geometry = pick(buildings) as THREE.BoxGeometry;
      add("building", geometry, pick(walls), lotX, 0, lotZ);
      add("water tank", shapes.tank, roofing, lotX + 4 * dx, geometry.parameters.height, lotZ);
      // Each lot furnishes one side of the block.
      const isAlongX = dx === dz;
      const kerb = (away: number): [number, number, number] => {
        const along = (random() - 0.5) * 1.7 * LOT;
        return isAlongX
          ? [x + along, 0, z + dz * (LOT + away)]
          : [x + dx * (LOT + away), 0, z + along];
      };
      const tree = kerb(2.2);
      add("trunk", shapes.trunk, bark, ...tree);
      add("tree", shapes.crown, pick(leaves), ...tree);
      add("car", shapes.car, pick(cars), ...kerb(4)).rotation.y = isAlongX ? 0 : Math.PI / 2;
    }
  }

  // The origin is a crossing in the middle.
  const first = -Math.floor(blocks / 2);
  const size = blocks * PITCH;
  for (let at = 0; at < blocks * blocks; at++) {
    addBlock(
      (first + (at % blocks) + 0.5) * PITCH,
      (first + Math.floor(at / blocks) + 0.5) * PITCH,
    );
  }
  add("ground", box(3 * size, 1, 3 * size), asphalt, 0, -1, 0);

  const isInBlock = (value: number) => {
    const block = Math.floor(value / PITCH);
    return (
      first <= block &&
      block < first + blocks &&
      Math.abs(value - (block + 0.5) * PITCH) < LOT + 0.6
    );
  };
  return {
    root,
    eye: new THREE.Vector3(0, EYE_HEIGHT, 0),
    yaw: 0,
    pitch: 0.08,
    speed: 8,
    size,
    isFlying: false,
    isBlocked: (x, z) => isInBlock(x) && isInBlock(z),
    tour(seconds, eye) {
      eye.z = 8 + (size / 5) * Math.sin((-seconds * 25) / size);
      return 0.45 * Math.cos(seconds / 4);
    },
  };
}
