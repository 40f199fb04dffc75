// Passes arrays to the C library and back, and turns its statuses into errors.
import { core } from "./core.js";

interface ArrayType<T> {
  new (buffer: ArrayBuffer, byteOffset: number, length: number): T;
  BYTES_PER_ELEMENT: number;
}

/** The C library's names for arguments, and what they are called here. */
const NAMES: Record<string, string> = {
  vertices: "positions",
  triangles: "indices",
  transforms: "matrices",
  depth_range: "depthRange",
  cell_size: "cellSize",
  max_error: "maxError",
  budget_ms: "budgetMs",
};

export function check(status: number): void {
  if (status === 0) return;
  const bytes = new Uint8Array(core.memory.buffer, core.viscull_last_error());
  const message = new TextDecoder().decode(bytes.subarray(0, bytes.indexOf(0)));
  throw new Error(
    message.replace(/\b(vertices|triangles|transforms|\w+_\w+)\b/g, (name) => NAMES[name] ?? name),
  );
}

/** A view of WebAssembly's memory, which is valid until the next call into it. */
export function view<T>(type: ArrayType<T>, address: number, length: number): T {
  return new type(core.memory.buffer, address, length);
}

/** Memory for the arguments and results of one call. Each method returns an address. */
export class Scratch {
  readonly #blocks: number[] = [];

  /** Returns `use(scratch)`, and frees what that took. */
  static with<T>(use: (scratch: Scratch) => T): T {
    const scratch = new Scratch();
    try {
      return use(scratch);
    } finally {
      for (const block of scratch.#blocks) core.free(block);
    }
  }

  bytes(count: number): number {
    const address = count < 2 ** 31 ? core.malloc(count || 1) : 0;
    if (!address) throw new Error("out of memory");
    this.#blocks.push(address);
    return address;
  }

  doubles(values: ArrayLike<number>): number {
    return this.#copy(Float64Array, values);
  }

  integers(values: ArrayLike<number>): number {
    return this.#copy(Uint32Array, values);
  }

  /** A C struct, with its members in order. A number is 32 bits, and an array holds doubles. */
  struct(...members: (number | ArrayLike<number>)[]): number {
    const words: number[] = [];
    for (const member of members) {
      if (typeof member === "number") {
        words.push(member);
        continue;
      }
      if (words.length % 2) words.push(0);
      words.push(...new Uint32Array(Float64Array.from(member).buffer));
    }
    return this.integers(words);
  }

  /** Calls `write(address)`, which returns a status, and gives the `count` integers it wrote. */
  result(count: number, write: (address: number) => number): Uint32Array {
    const address = this.bytes(4 * count);
    check(write(address));
    return view(Uint32Array, address, count).slice();
  }

  #copy(type: ArrayType<Float64Array | Uint32Array>, values: ArrayLike<number>): number {
    const address = this.bytes(values.length * type.BYTES_PER_ELEMENT);
    view(type, address, values.length).set(values);
    return address;
  }
}
