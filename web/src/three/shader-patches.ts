// Programs can rewrite three.js's built-in shaders, as they do to bend the world.
import { ShaderChunk, ShaderLib } from "three";
import { NEWEST_TESTED, REVISION } from "./versions.js";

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

// A patch from before this module was loaded shows as a count other than three.js's own. Those are
// known only for the versions that have been tested.
const OWN_RISKS: Record<string, number> = {
  alphahash_fragment: 1,
  alphatest_fragment: 2,
  background_vert: 1,
  backgroundCube_vert: 1,
  begin_vertex: 1,
  clipping_planes_fragment: 4,
  cube_vert: 1,
  displacementmap_vertex: 1,
  linedashed_frag: 1,
  logdepthbuf_fragment: 1,
  morphtarget_vertex: 2,
  project_vertex: 5,
  skinning_vertex: 1,
  sprite_vert: 3,
};
const wasPatched =
  REVISION <= NEWEST_TESTED &&
  Object.entries(ShaderChunk).some(([name, text]) => risksIn(text) !== (OWN_RISKS[name] ?? 0));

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
