import { start } from "./core.js";
import { Culler } from "./culler.js";
import { Mesh } from "./mesh.js";
import { Scene } from "./scene.js";

export type { Numbers } from "./checks.js";
export type { Camera, Culler, CullerOptions } from "./culler.js";
export type { Mesh, MeshOptions } from "./mesh.js";
export type { AddOptions, Ids, Scene, TerrainOptions } from "./scene.js";

export interface Viscull {
  Mesh: typeof Mesh;
  Scene: typeof Scene;
  Culler: typeof Culler;
}

/** Starts the WebAssembly module. Every call gives the same classes. */
export async function load(): Promise<Viscull> {
  await start();
  return { Mesh, Scene, Culler };
}
