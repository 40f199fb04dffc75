// Reads a glTF file, and the files that it names, from those that a visitor has given.
import * as THREE from "three";
import { MeshoptDecoder } from "three/addons/libs/meshopt_decoder.module.js";
import { DRACOLoader } from "three/addons/loaders/DRACOLoader.js";
import { GLTFLoader } from "three/addons/loaders/GLTFLoader.js";
import { KTX2Loader } from "three/addons/loaders/KTX2Loader.js";
import type { World } from "./world.js";

// A scene at least this wide is taken to be a place, in metres, and the visit starts on its ground.
const LEAST_PLACE = 30;

/** The files of a drop, with those in its folders. */
export async function filesOf(drop: DataTransfer): Promise<File[]> {
  async function inside(entry: FileSystemEntry): Promise<File[]> {
    if (entry.isFile)
      return [
        await new Promise((resolve, reject) =>
          (entry as FileSystemFileEntry).file(resolve, reject),
        ),
      ];
    const reader = (entry as FileSystemDirectoryEntry).createReader();
    const files: File[] = [];
    for (;;) {
      const batch = await new Promise<FileSystemEntry[]>((resolve, reject) =>
        reader.readEntries(resolve, reject),
      );
      if (!batch.length) return files;
      files.push(...(await Promise.all(batch.map(inside))).flat());
    }
  }
  const found = Array.from(drop.items, (item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? inside(entry) : (item.getAsFile() ?? []);
  });
  return (await Promise.all(found)).flat();
}

/** Throws an Error that says what is wrong. `missing` lists the images that were not given. */
export async function readWorld(
  main: File,
  files: File[],
  renderer: THREE.WebGLRenderer,
): Promise<{ world: World; missing: string[] }> {
  const urls = new Map(
    files.map((file) => [file.name.normalize().toLowerCase(), URL.createObjectURL(file)]),
  );
  const missing = new Set<string>();
  const transcoder = new URL("basis/", location.href).href;
  const manager = new THREE.LoadingManager().setURLModifier((url) => {
    if (/^(data|blob):/.test(url) || url.startsWith(transcoder)) return url;
    const written = url.replace(/.*[/\\]/, "");
    const name = written.replace(/(%[0-9a-f]{2})+/gi, decodeURIComponent);
    const found = urls.get(name.normalize().toLowerCase()) ?? urls.get(written.toLowerCase());
    if (!found) missing.add(name);
    return found ?? "data:,";
  });
  const draco = new DRACOLoader().setDecoderPath("draco/");
  const ktx2 = new KTX2Loader(manager).setTranscoderPath(transcoder).detectSupport(renderer);
  try {
    const loader = new GLTFLoader(manager)
      .setDRACOLoader(draco)
      .setKTX2Loader(ktx2)
      .setMeshoptDecoder(MeshoptDecoder);
    const { scene } = await loader.parseAsync(await main.arrayBuffer(), "");
    return { world: worldOf(scene), missing: [...missing] };
  } catch (error) {
    if (missing.size)
      throw new Error(`it needs ${[...missing].join(", ")}. Give all its files at once.`);
    const isGarbled = error instanceof SyntaxError || error instanceof RangeError;
    throw isGarbled ? new Error("it is not a glTF file, or it is cut short.") : error;
  } finally {
    draco.dispose();
    ktx2.dispose();
    for (const url of urls.values()) URL.revokeObjectURL(url);
  }
}

function worldOf(root: THREE.Object3D | undefined): World {
  const bounds = root && new THREE.Box3().setFromObject(root);
  if (!root || !bounds || bounds.isEmpty()) throw new Error("it has nothing to draw.");
  const extent = bounds.getSize(new THREE.Vector3());
  const size = extent.length();
  if (!(size > 0 && size < Infinity)) throw new Error("its size is zero, or not finite.");
  const ground = Math.min(extent.x, extent.z) >= LEAST_PLACE ? findGround(root, bounds) : undefined;
  if (ground)
    return {
      root,
      size,
      eye: ground.setY(ground.y + 1.7),
      yaw: 0,
      pitch: 0,
      speed: 8,
      isFlying: false,
    };
  const eye = bounds
    .getCenter(new THREE.Vector3())
    .add({ x: 0, y: size * Math.sin(0.3), z: size * Math.cos(0.3) });
  return { root, size, eye, yaw: 0, pitch: -0.3, speed: size / 10, isFlying: true };
}

/** The lowest of the surfaces that lie under the open sky at a few spots near the middle. */
function findGround(root: THREE.Object3D, bounds: THREE.Box3): THREE.Vector3 | undefined {
  const extent = bounds.getSize(new THREE.Vector3());
  const raycaster = new THREE.Raycaster();
  let lowest: THREE.Vector3 | undefined;
  for (let spot = 0; spot < 12; spot++) {
    const spiral = new THREE.Vector3(Math.cos(2.4 * spot), 0, Math.sin(2.4 * spot)).multiplyScalar(
      spot / 80,
    );
    const above = bounds
      .getCenter(new THREE.Vector3())
      .add(spiral.multiply(extent))
      .setY(bounds.max.y + 1);
    raycaster.set(above, new THREE.Vector3(0, -1, 0));
    const [hit] = raycaster.intersectObject(root);
    if (hit && hit.point.y < (lowest?.y ?? Infinity)) lowest = hit.point;
  }
  return lowest;
}
