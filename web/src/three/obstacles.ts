// All that limits culling, in the words of report() and why().

export const Effect = {
  NO_CULLING: "Nothing is culled",
  NO_OCCLUSION: "Occlusion culling is off",
  NEVER_CULLED: "Always drawn",
  HIDES_NOTHING: "Can be culled, but hides nothing",
  AS_A_WHOLE: "Culled only if every instance is",
} as const;

export interface Obstacle {
  effect: (typeof Effect)[keyof typeof Effect];
  /** A noun phrase. */
  cause: string;
  /** A sentence that says what to change. */
  remedy: string;
}

const withEffect =
  (effect: Obstacle["effect"]) =>
  (cause: string, remedy = ""): Obstacle => ({ effect, cause, remedy });
const noCulling = withEffect(Effect.NO_CULLING);
const noOcclusion = withEffect(Effect.NO_OCCLUSION);
const neverCulled = withEffect(Effect.NEVER_CULLED);
const hidesNothing = withEffect(Effect.HIDES_NOTHING);

export const MANY_CAMERAS = noCulling("an ArrayCamera or WebXR");
export const ODD_CAMERA = noCulling(
  "a camera that is mirrored or singular, or a viewport that is empty",
);
export const PATCHED_SHADERS = noCulling(
  "a change to ShaderChunk or ShaderLib that may move vertices or discard pixels",
);
export const CALLBACK_CHANGES = noCulling(
  "an onBeforeRender or onAfterRender that clears, sets a mask, or changes the camera or other objects",
  "Make the change before render(), or in a render() of its own.",
);
export const NEW_CALLBACK = noCulling(
  "an onBeforeRender or onAfterRender that is new in this frame",
  "If that is so in every frame, set the function only once.",
);

export const NO_DEPTH_BUFFER = noOcclusion("no depth buffer");
export const LOCKED_STATE = noOcclusion(
  "a locked colour, depth or stencil state, as in a MaskPass",
);
export const GLOBAL_CLIPPING = noOcclusion("the renderer's clippingPlanes");
export const SCALED_TRANSMISSION = noOcclusion("a transmissionResolutionScale other than 1");

export const NOT_A_MESH = neverCulled("lines, points or a sprite");
export const ANIMATED = neverCulled("skinning, morph targets or a displacement map");
export const OWN_SHADER = neverCulled(
  "a shader of the program's own",
  "If it neither moves vertices nor discards pixels, call trustShader(material).",
);
export const CALLBACK = neverCulled("an onBeforeRender or onAfterRender");
export const WIREFRAME = neverCulled("a wireframe");
export const ODD_DEPTH = neverCulled("no depth test, an unusual depthFunc, or a polygonOffset");
export const STENCIL = neverCulled("use of the stencil buffer");
export const OPTED_OUT = neverCulled("frustumCulled = false");
export const BEFORE_MASK = neverCulled(
  "being drawn before an object that uses the stencil, or that writes depth and leaves colours showing",
  "If that object is not transparent, give it a lower renderOrder.",
);
export const AFTER_RESET = neverCulled(
  "being drawn after an object that writes farther depths",
  "Give that object a higher renderOrder, or depthWrite = false.",
);
export const DEFORMING = neverCulled("vertices or a draw range that changed lately");
export const UNREADABLE = neverCulled(
  "geometry that cannot be read, is not finite, or is instanced in its own way",
);
export const WAITING = neverCulled(
  "geometry that has not been read yet",
  "It is read once it has lasted a quarter of a second.",
);
export const TOO_MANY = neverCulled("over 200,000 instances", "Split them among several meshes.");
export const TRANSFORM = neverCulled("a matrix that is huge or not affine");

export const SEE_THROUGH = hidesNothing("transparency, transmission or blending");
export const CUT_OUT = hidesNothing("alphaTest, alphaHash, alphaToCoverage or clippingPlanes");
export const NO_WRITES = hidesNothing("depthWrite or colorWrite set to false");
export const CUSTOM_SORT = hidesNothing("a custom sort, which may leave instances out");
export const TOO_LARGE = hidesNothing(
  "far more triangles than it could hide",
  "Split it into several meshes.",
);

export const OWN_ATTRIBUTES = withEffect(Effect.AS_A_WHOLE)(
  "instanced attributes or a shader of the program's own",
);
