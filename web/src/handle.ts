import { describe } from "./checks.js";

const forgotten = new FinalizationRegistry<() => void>((destroy) => destroy());

/** Something that lives in WebAssembly's memory. */
export class Handle {
  #address: number;
  readonly #destroy: () => void;

  /** @internal */
  constructor(address: number, destroy: (address: number) => void) {
    this.#address = address;
    this.#destroy = destroy.bind(null, address);
    forgotten.register(this, this.#destroy, this);
  }

  /**
   * Frees it now, rather than when it is garbage collected. Scenes keep the meshes of their objects,
   * and cullers their scenes, so the order does not matter.
   */
  dispose(): void {
    if (!forgotten.unregister(this)) return;
    this.#address = 0;
    this.#destroy();
  }

  /** @internal */
  static addressOf(
    name: string,
    handle: unknown,
    type: { prototype: Handle; kind: string },
  ): number {
    if (!Object.prototype.isPrototypeOf.call(type.prototype, handle as object)) {
      throw new TypeError(`${name} must be a viscull ${type.kind}, not ${describe(handle)}`);
    }
    const address = (handle as Handle).#address;
    if (!address) throw new Error(`${name} has been disposed of`);
    return address;
  }
}
