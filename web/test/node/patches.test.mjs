// The adapter's tests in a browser cover patches that come after it is imported.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Material, MeshBasicMaterial, ShaderChunk } from "three";

// A query gives a fresh copy of a module.
const freshly = (name) => import(`../../dist/three/${name}.js?${Math.random()}`);

test("a patch to a shader is found even if it came before the import", async () => {
  ShaderChunk.fog_fragment += "\n gl_FragColor.r = 0.;";
  assert.equal((await freshly("shader-patches")).areShadersPatched(), false);
  ShaderChunk.clipping_planes_fragment += "\n discard;";
  assert.equal((await freshly("shader-patches")).areShadersPatched(), true);
});

test("so is a hook on the prototype", async () => {
  const hasOwnShader = async () =>
    (await freshly("materials")).traitsOf(new MeshBasicMaterial(), false).hasOwnShader;
  assert.equal(await hasOwnShader(), false);
  Material.prototype.onBeforeCompile = (program) => delete program.vertexShader;
  assert.equal(await hasOwnShader(), true);
});
