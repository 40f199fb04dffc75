// The C library, running as WebAssembly. include/viscull.h describes its functions.
import binary from "./binary.js";

type Call = (...args: number[]) => number;

interface Exports {
  memory: WebAssembly.Memory;
  _initialize(): void;
  malloc: Call;
  free: Call;
  viscull_last_error: Call;
  viscull_mesh_create: Call;
  viscull_mesh_destroy: Call;
  viscull_camera_from_matrices: Call;
  viscull_camera_set_samples: Call;
  viscull_camera_destroy: Call;
  viscull_scene_create: Call;
  viscull_scene_destroy: Call;
  viscull_scene_add: Call;
  viscull_scene_add_boxes: Call;
  viscull_scene_add_terrain: Call;
  viscull_scene_move: Call;
  viscull_scene_move_boxes: Call;
  viscull_scene_set_enabled: Call;
  viscull_scene_set_layers: Call;
  viscull_scene_remove: Call;
  viscull_culler_create: Call;
  viscull_culler_destroy: Call;
  viscull_cull: Call;
}

export const Flag = {
  DOUBLE_VERTICES: 1 << 0,
  ONE_SIDED: 1 << 2,
  TWO_SIDED: 1 << 3,
  TRANSPARENT: 1 << 4,
  NOT_OCCLUDER: 1 << 5,
  TEST_BOUNDS: 1 << 6,
  Z_UP: 1 << 7,
  HOLES: 1 << 8,
  NO_OCCLUSION: 1 << 9,
  NO_HORIZON: 1 << 10,
} as const;

export let core: Exports;
let started: Promise<void> | undefined;

export function start(): Promise<void> {
  started ??= instantiate();
  return started;
}

async function instantiate(): Promise<void> {
  const gzipped = new Blob([Uint8Array.from(atob(binary), (each) => each.charCodeAt(0))]);
  const stream = gzipped.stream().pipeThrough(new DecompressionStream("gzip"));
  const NOT_SUPPORTED = 52;
  const unsupported = () => NOT_SUPPORTED;
  const { instance } = await WebAssembly.instantiate(await new Response(stream).arrayBuffer(), {
    env: { emscripten_notify_memory_growth() {} },
    // The core asks only for the time. The C++ runtime imports more, to say why it aborts.
    wasi_snapshot_preview1: new Proxy<Record<string, unknown>>(
      { clock_time_get },
      { get: (known, name: string) => known[name] ?? unsupported },
    ) as WebAssembly.ModuleImports,
  });
  core = instance.exports as unknown as Exports;
  core._initialize();
}

function clock_time_get(_clock: number, _precision: bigint, result: number): number {
  const nanoseconds = BigInt(Math.round(performance.now() * 1e6));
  new DataView(core.memory.buffer).setBigUint64(result, nanoseconds, true);
  return 0;
}
