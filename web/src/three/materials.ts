// What a material, and the object that is drawn with it, mean for culling.
import * as THREE from "three";
import type { Obstacle } from "./obstacles.js";
import * as obstacles from "./obstacles.js";

/** Those whose shaders put each vertex where its matrices say, and discard only when told to. */
const BUILT_IN = new Set(
  [
    "Basic",
    "Lambert",
    "Phong",
    "Toon",
    "Standard",
    "Physical",
    "Matcap",
    "Normal",
    "Depth",
    "Distance",
  ]
    .map((name) => `Mesh${name}Material`)
    .concat("ShadowMaterial"),
);

type AnyMaterial = THREE.Material & Partial<Omit<THREE.MeshPhysicalMaterial, keyof THREE.Material>>;

/** One of three.js's hooks that do nothing, or null if the program has replaced it for everyone. */
const unlessReplaced = <T>(hook: T) => (/^[^{]*\{\s*\}$/.test(String(hook)) ? hook : null);
const NO_HOOK = {
  compile: unlessReplaced(THREE.Material.prototype.onBeforeCompile),
  material: unlessReplaced(THREE.Material.prototype.onBeforeRender),
  before: unlessReplaced(THREE.Object3D.prototype.onBeforeRender),
  after: unlessReplaced(THREE.Object3D.prototype.onAfterRender),
  batch: THREE.BatchedMesh.prototype.onBeforeRender,
};

export interface Traits {
  obstacle: Obstacle | undefined;
  side: THREE.Side;
  hasOwnShader: boolean;
  /** It can keep an occluder from covering what was drawn before, or depends on those depths. */
  isMask: boolean;
  /** It can write a farther depth than was there, and so uncover what is drawn later. */
  resetsDepth: boolean;
}

export function traitsOf(material: AnyMaterial, isTrusted: boolean): Traits {
  const { blending, depthFunc, transparent } = material;
  const blends =
    blending !== THREE.NoBlending && (transparent || blending !== THREE.NormalBlending);
  const writesDepth = material.depthTest && material.depthWrite;
  const isNearestKept = depthFunc === THREE.LessEqualDepth || depthFunc === THREE.LessDepth;
  const hasOwnShader = !BUILT_IN.has(material.type) || material.onBeforeCompile !== NO_HOOK.compile;

  function findObstacle(): Obstacle | undefined {
    if (hasOwnShader && !isTrusted) return obstacles.OWN_SHADER;
    if (material.displacementMap) return obstacles.ANIMATED;
    if (material.wireframe) return obstacles.WIREFRAME;
    if (!material.depthTest || !isNearestKept || material.polygonOffset) return obstacles.ODD_DEPTH;
    if (material.stencilWrite) return obstacles.STENCIL;
    if (transparent || blends || material.transmission) return obstacles.SEE_THROUGH;
    if (!writesDepth || !material.colorWrite) return obstacles.NO_WRITES;
    const isCutOut = material.alphaTest > 0 || material.alphaHash || material.alphaToCoverage;
    return isCutOut || material.clippingPlanes?.length ? obstacles.CUT_OUT : undefined;
  }

  return {
    obstacle: findObstacle(),
    side: material.side,
    hasOwnShader,
    isMask: material.stencilWrite || (writesDepth && (blends || !material.colorWrite)),
    resetsDepth: writesDepth && !isNearestKept && depthFunc !== THREE.EqualDepth,
  };
}

export function areAlike(a: Traits, b: Traits): boolean {
  return (
    a.obstacle === b.obstacle &&
    a.isMask === b.isMask &&
    a.resetsDepth === b.resetsDepth &&
    (a.side === b.side || !!a.obstacle)
  );
}

export type Callback = (...args: never[]) => void;

/** Appends the program's own functions that run around the object's draw call. */
export function findCallbacks(
  object: THREE.Object3D,
  material: THREE.Material,
  found: Callback[],
): void {
  const before = object.onBeforeRender;
  if (before !== NO_HOOK.before && before !== NO_HOOK.batch) found.push(before);
  if (object.onAfterRender !== NO_HOOK.after) found.push(object.onAfterRender);
  if (material.onBeforeRender !== NO_HOOK.material) found.push(material.onBeforeRender);
}

/** What keeps an object from being culled, whatever its material is. */
export function obstacleOf(
  object: THREE.Object3D,
  geometry: THREE.BufferGeometry,
): Obstacle | undefined {
  if (!(object as THREE.Mesh).isMesh) return obstacles.NOT_A_MESH;
  if ((object as THREE.SkinnedMesh).isSkinnedMesh || geometry.morphAttributes.position)
    return obstacles.ANIMATED;
  return (geometry as THREE.InstancedBufferGeometry).isInstancedBufferGeometry
    ? obstacles.UNREADABLE
    : undefined;
}
