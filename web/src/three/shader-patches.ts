// Programs can rewrite three.js's built-in shaders, as they do to bend the world.
import { ShaderChunk, ShaderLib } from "three";

const RISKY =
  /\b(transformed|mvPosition|gl_Position)(\.\w+)?\s*[-+*/]?=(?!=)|discard|gl_FragDepth/g;
const risksIn = (text: string) => text.match(RISKY)?.length ?? 0;

const watch = (owner: object, name: string) => {
  const texts = owner as Record<string, string>;
  return { texts, name, original: texts[name], seen: texts[name], isRisky: false };
};
const sources = [
  ...Object.keys(ShaderChunk).map((name) => watch(ShaderChunk, name)),
  ...Object.values(ShaderLib).flatMap((each) => [
    watch(each, "vertexShader"),
    watch(each, "fragmentShader"),
  ]),
];
// A patch from before this module was loaded shows only in the two chunks that place every vertex.
const wasPatched =
  risksIn(ShaderChunk.begin_vertex) !== 1 || risksIn(ShaderChunk.project_vertex) !== 5;

/** It stays true once it is, since a program that was compiled with the patch may live on. */
export function areShadersPatched(): boolean {
  for (const source of sources) {
    const text = source.texts[source.name];
    if (text !== source.seen) source.isRisky ||= risksIn(text) + risksIn(source.original) > 0;
    source.seen = text;
    if (source.isRisky) return true;
  }
  return wasPatched;
}
