// Checks what the C library cannot see: types, lengths, and numbers that copying would change.

/** A typed array, or a plain array of numbers. */
export type Numbers = ArrayLike<number>;

export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value.slice(0, 40));
  if (Object(value) !== value) return String(value);
  return Array.isArray(value)
    ? "an array"
    : `an object of type ${(value as object).constructor?.name ?? "Object"}`;
}

function refuse(name: string, wanted: string, value: unknown): never {
  throw new TypeError(`${name} must be ${wanted}, not ${describe(value)}`);
}

/** Returns how many items of `size` numbers the array holds, which must be `count` if given. */
export function countOf(name: string, values: Numbers, size: number, count?: number): number {
  const isTyped = ArrayBuffer.isView(values) && "length" in values;
  if (!isTyped && !Array.isArray(values)) refuse(name, "a typed or plain array of numbers", values);
  for (let index = 0; index < (isTyped ? Math.min(values.length, 1) : values.length); index++) {
    if (typeof values[index] !== "number") refuse(`${name}[${index}]`, "a number", values[index]);
  }
  if (count === undefined ? values.length % size !== 0 : values.length !== count * size) {
    const wanted = count === undefined ? `a multiple of ${size}` : count * size;
    throw new RangeError(`${name} must hold ${wanted} numbers, not ${values.length}`);
  }
  return values.length / size;
}

/** The same, for whole numbers that fit 32 bits with no sign. */
export function countOfWhole(name: string, values: Numbers, size: number): number {
  const count = countOf(name, values, size);
  if (values instanceof Uint32Array || values instanceof Uint16Array) return count;
  for (let index = 0; index < values.length; index++) {
    if (values[index] >>> 0 !== values[index]) whole(`${name}[${index}]`, values[index]);
  }
  return count;
}

export function number(name: string, value: number): number {
  return typeof value === "number" && !Number.isNaN(value)
    ? value
    : refuse(name, "a number", value);
}

export function whole(name: string, value: number, least = 0, most = 2 ** 32 - 1): number {
  if (Number.isInteger(number(name, value)) && least <= value && value <= most) return value;
  throw new RangeError(`${name} must be a whole number from ${least} to ${most}, not ${value}`);
}

/** JavaScript's bitwise operators give signed numbers, so a mask may be one. */
export function mask(layers = -1): number {
  return whole("layers", layers, -(2 ** 31));
}

export function boolean(name: string, value: boolean): boolean {
  return typeof value === "boolean" ? value : refuse(name, "true or false", value);
}

/** Refuses the members that are not `known`, since a misspelt option would else go unnoticed. */
export function options<T extends object>(name: string, value: T, ...known: (keyof T)[]): T {
  if (typeof value !== "object" || value === null) refuse(name, "an object", value);
  const unknown = Object.keys(value).find((key) => !known.includes(key as keyof T));
  if (unknown === undefined) return value;
  throw new TypeError(`${name} has no member ${describe(unknown)}. It takes ${known.join(", ")}`);
}
