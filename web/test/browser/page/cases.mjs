// The adapter's tests, which run in the page. Each gets a Stage, and throws if it fails.
import * as THREE from "three";
import { Reflector } from "three/addons/objects/Reflector.js";
import { EffectComposer } from "three/addons/postprocessing/EffectComposer.js";
import { OutputPass } from "three/addons/postprocessing/OutputPass.js";
import { RenderPass } from "three/addons/postprocessing/RenderPass.js";
import { attach } from "viscull/three";
import { changeAtRandom } from "./random.mjs";
import { showing } from "./showing.mjs";
import { check, cube, equal, HEIGHT, includes, mesh, Stage, WIDTH } from "./stage.mjs";

const shift = (x, y, z) => new THREE.Matrix4().setPosition(x, y, z);
const BEND = "\n transformed.x += modelMatrix[3].z < -7. ? 5. : 0.;";
const COLORS = ["red", "lime", "blue"].map((name) => new THREE.Color(name));

/** Nine cubes in a row, of which the wall hides the middle five. */
function row(kind) {
  const [geometry, material] = [new THREE.BoxGeometry(), new THREE.MeshBasicMaterial()];
  const made =
    kind === "instanced"
      ? new THREE.InstancedMesh(geometry, material, 9)
      : new THREE.BatchedMesh(12, 200, 400, material);
  const shape = made.addGeometry?.(geometry);
  for (let at = 0; at < 9; at++) {
    made.addInstance?.(shape);
    made.setMatrixAt(at, shift([-7, -5.5, -2.2, -1.1, 0, 1.1, 2.2, 5.5, 7][at], 0, -10));
    made.setColorAt(at, COLORS[at % 3]);
  }
  return made;
}

function withShadows({ scene, renderers }, ...casters) {
  const floor = mesh(
    new THREE.PlaneGeometry(30, 30),
    {},
    0,
    -1,
    -10,
    THREE.MeshLambertMaterial,
  ).rotateX(-Math.PI / 2);
  const sun = new THREE.DirectionalLight().translateX(-10).translateY(1);
  Object.assign(sun.shadow.camera, { left: -20, right: 20 });
  for (const each of [sun, ...casters]) each.castShadow = true;
  floor.receiveShadow = true;
  scene.add(floor, sun);
  for (const each of renderers) each.shadowMap.enabled = true;
}

/** The backoff's clock, on which the adapter's every reading costs `milliseconds`. */
function withClock(milliseconds, run) {
  let now = 0;
  performance.now = () => (now += milliseconds);
  try {
    run();
  } finally {
    delete performance.now;
  }
}

const cases = {
  "a hidden mesh is culled, and the scene is left alone"(stage) {
    const { scene, crate, wall, camera, handle } = stage;
    scene.background = new THREE.DataTexture(new Uint8Array(4));
    scene.updateMatrixWorld();
    const before = JSON.stringify([crate, wall]);
    stage.expectCulled();
    equal(JSON.stringify([crate, wall]), before);
    check(handle.isCulled(crate) && !handle.isCulled(wall), "isCulled is wrong");
    const raycaster = new THREE.Raycaster();
    raycaster.setFromCamera(new THREE.Vector2(0.01, 0.02), camera);
    equal(raycaster.intersectObject(scene).at(-1).object, crate);
  },
  "walls of every side and layout occlude"(stage) {
    const { wall } = stage;
    wall.material.side = THREE.DoubleSide;
    wall.rotateY(Math.PI);
    stage.expectCulled();
    wall.material.side = THREE.BackSide;
    stage.expectCulled();
    wall.scale.z = -1;
    wall.material.side = THREE.FrontSide;
    stage.expectCulled();
    const corners = wall.geometry.toNonIndexed().attributes.position;
    const shorts = Int16Array.from({ length: 4 * 6 }, (_, at) =>
      at % 4 < 2 ? corners.getComponent(at >> 2, at % 4) * 16383 : 0,
    );
    const packed = new THREE.InterleavedBufferAttribute(
      new THREE.InterleavedBuffer(shorts, 4),
      3,
      0,
      true,
    );
    wall.geometry = new THREE.BufferGeometry().setAttribute("position", packed);
    stage.expectCulled();
  },
  "a mesh with several materials is culled, and so is glass"(stage) {
    stage.crate.material = Array(6).fill(new THREE.MeshBasicMaterial({ transparent: true }));
    equal(stage.draw().calls, 6);
  },
  "a wall that has stopped changing occludes again"(stage) {
    stage.expectCulled();
    stage.wall.geometry.scale(1.1, 1.1, 1);
    equal(stage.draw().calls, 0);
    includes(stage.handle.why(stage.wall), "changed lately");
    stage.expectCulled(12);
  },
  "an object that comes back is culled and occludes as before"(stage) {
    for (const frames of [1, 3, 520]) {
      stage.wall.visible = false;
      for (let frame = 0; frame < frames; frame++) stage.render(stage.renderers[1]);
      stage.expectShown(1);
      stage.wall.visible = true;
      stage.expectCulled();
    }
  },
  "the camera's layers choose what occludes"(stage) {
    stage.wall.layers.set(5);
    stage.expectShown();
    stage.camera.layers.enable(5);
    stage.expectCulled();
  },
  "an orthographic camera and a part of the canvas"(stage) {
    stage.camera = new THREE.OrthographicCamera(-3, 3, 3, -3, 0, 20);
    for (const each of stage.renderers) each.setViewport(20, 10, 90, 70);
    stage.expectCulled();
    stage.crate.position.x = 1.6;
    stage.expectShown();
  },
  "the canvas can be resized, and given a pixel ratio"(stage) {
    const pixel = (10 * Math.tan(Math.PI / 6)) / HEIGHT;
    // A crack that lies between pixel centres only at the first size.
    stage.scene.add(stage.wall.clone().translateX(2 + 0.4 * pixel));
    stage.wall.position.x = -2 + 0.1 * pixel;
    stage.expectCulled();
    for (const each of stage.renderers) each.setDrawingBufferSize(WIDTH, HEIGHT, 2);
    stage.expectShown();
  },
  "a hidden object still casts its shadow"(stage) {
    const instances = row("instanced").translateZ(-2);
    const batch = row("batched").translateZ(-4);
    stage.scene.add(instances, batch);
    withShadows(stage, stage.crate, instances, batch);
    check(stage.draw(3).triangles >= 12 * 11, "too little is culled");
  },
  "instances are culled one by one"(stage) {
    const instances = row("instanced");
    const { instanceMatrix } = instances;
    stage.scene.add(instances).remove(stage.crate);
    equal(stage.draw(2).triangles, 5 * 12);
    check(
      instances.count === 9 && instances.instanceMatrix === instanceMatrix,
      "the mesh has changed",
    );
    equal(stage.scene.children.length, 2);
    includes(stage.handle.why(instances), "4 of its 9 objects may be visible");
    includes(stage.handle.why(instances, 4), "Culled");
    instances.setMatrixAt(4, shift(0, 0, -3));
    instanceMatrix.needsUpdate = true;
    check(stage.draw().triangles >= 4 * 12, "too little is culled");
    instances.count = 4;
    equal(stage.draw().triangles, 2 * 12);
    instances.position.y = 5;
    equal(stage.draw().triangles, 0);
  },
  "an instance occludes, unless it is mirrored"(stage) {
    const walls = new THREE.InstancedMesh(stage.wall.geometry, stage.wall.material, 1);
    stage.scene.add(walls.translateZ(-5)).remove(stage.wall);
    stage.expectCulled();
    walls.setMatrixAt(0, new THREE.Matrix4().makeScale(-1, 1, 1));
    walls.instanceMatrix.needsUpdate = true;
    stage.expectShown();
  },
  "instances with attributes of their own keep them"(stage) {
    const instances = row("instanced");
    const shades = Float32Array.from({ length: 27 }, (_, at) => at / 27);
    instances.geometry.setAttribute("color", new THREE.InstancedBufferAttribute(shades, 3));
    instances.material.vertexColors = true;
    stage.scene.add(instances).remove(stage.crate);
    equal(stage.draw(2).triangles, 0);
    includes(stage.handle.report(), "Culled only if every instance is");
  },
  "a batch is culled instance by instance, and follows changes"(stage) {
    const batch = row("batched");
    stage.scene.add(batch).remove(stage.crate);
    for (const isSorted of [true, false]) {
      batch.sortObjects = batch.perObjectFrustumCulled = isSorted;
      equal(stage.draw(2).triangles, 5 * 12);
    }
    const wall = batch.addInstance(batch.addGeometry(stage.wall.geometry));
    batch.setMatrixAt(wall, shift(0, 0, -5));
    stage.wall.removeFromParent();
    equal(stage.draw(12).triangles, 5 * 12);
    batch.setVisibleAt(wall, false);
    equal(stage.draw().triangles, 0);
    batch.setVisibleAt(wall, true).deleteInstance(4);
    equal(stage.draw().triangles, 4 * 12);
    batch.setMatrixAt(wall, shift(0, 9, -5));
    equal(stage.draw().triangles, 2);
  },
  "a crack that only a sample sees is seen"(stage) {
    const pixel = (10 * Math.tan(Math.PI / 6)) / HEIGHT;
    // From 0.03 to 0.28 of a pixel, and so clear of its centre.
    stage.scene.add(stage.wall.clone().translateX(2 + 0.28 * pixel));
    stage.wall.position.x = -2 + 0.03 * pixel;
    stage.expectCulled();
    const composers = new Map(
      stage.renderers.map((renderer) => {
        const composer = new EffectComposer(
          renderer,
          new THREE.WebGLRenderTarget(WIDTH, HEIGHT, { samples: 4 }),
        );
        composer.addPass(new RenderPass(stage.scene, stage.camera));
        composer.addPass(new OutputPass());
        return [renderer, composer];
      }),
    );
    stage.render = (renderer) => composers.get(renderer).render();
    stage.expectShown();
    stage.crate.position.x = 2;
    stage.expectCulled();
  },
  "a target with no depth buffer is not culled by occlusion"(stage) {
    const target = new THREE.WebGLRenderTarget(9, 9, { depthBuffer: false });
    stage.renderers[1].setRenderTarget(target);
    stage.render(stage.renderers[1]);
    equal(stage.renderers[1].info.render.calls, 2);
    includes(stage.handle.report(), "no depth buffer");
  },
  "a mirror shows what is hidden"(stage) {
    const mirror = new Reflector(new THREE.PlaneGeometry(12, 8), {
      textureWidth: 128,
      textureHeight: 128,
    });
    stage.scene.add(mirror.translateX(5).translateZ(-10).rotateY(-1.3));
    stage.expectShown(3);
    includes(stage.handle.why(stage.crate), "Culled");
  },
  "callbacks still run for a hidden object"(stage) {
    let count = 0;
    stage.crate.onAfterRender = () => count++;
    stage.draw(3);
    equal(count, 6);
  },
  "frustumCulled = false opts out, and a shader can be trusted"(stage) {
    stage.wall.material.onBeforeCompile = () => {};
    equal(stage.draw().calls, 0);
    includes(stage.handle.report(), "Always drawn:\n  - 1 object: a shader of the program's own");
    stage.handle.trustShader(stage.wall.material);
    stage.expectCulled();
    stage.crate.frustumCulled = false;
    equal(stage.draw().calls, 0);
  },
  "geometry that is freed, empty or not finite is drawn as before"(stage) {
    stage.wall.geometry.computeBoundingSphere();
    const broken = cube(4, 0, -6);
    broken.geometry.computeBoundingSphere();
    broken.geometry.attributes.position.setX(0, Number.NaN);
    stage.scene.add(
      broken,
      new THREE.Mesh(),
      new THREE.InstancedMesh(broken.geometry, broken.material, 0),
    );
    stage.expectCulled();
    stage.wall.geometry = stage.wall.geometry.clone();
    stage.render(stage.renderers[0]);
    stage.wall.geometry.attributes.position.onUpload(function () {
      this.array = null;
    });
    equal(stage.draw(2).calls, 0);
    includes(stage.handle.why(stage.wall), "cannot be read");
  },
  "a large mesh with little to hide is not prepared"(stage) {
    stage.wall.geometry = new THREE.PlaneGeometry(4, 4, 180, 180);
    equal(stage.draw().calls, 0);
    includes(stage.handle.why(stage.wall), "far more triangles");
    for (let at = 0; at < 9; at++) stage.scene.add(stage.crate.clone());
    equal(stage.draw(2).calls, 10);
  },
  "geometry that is new in every frame is soon left unread, and lasting geometry is not"(stage) {
    const { wall, handle } = stage;
    withClock(20, () => {
      for (let frame = 0; frame < 20; frame++) {
        wall.geometry = wall.geometry.clone();
        stage.draw();
      }
      includes(handle.why(wall), "has not been read yet");
      stage.expectCulled(6);
    });
  },
  "geometry whose groups keep changing counts as deforming"(stage) {
    const { wall, handle } = stage;
    wall.geometry = new THREE.PlaneGeometry(4, 4, 9, 9);
    wall.material = [wall.material];
    for (let frame = 0; frame < 20; frame++) {
      wall.geometry.clearGroups();
      wall.geometry.addGroup(0, 486 - 3 * frame, 0);
      stage.draw();
    }
    includes(handle.why(wall), "changed lately");
  },
  "a disposed geometry is not brought back, and a disposed renderer is let go"(stage) {
    const instances = row("instanced");
    stage.scene.add(instances);
    stage.draw();
    instances.removeFromParent().geometry.dispose();
    instances.geometry = null;
    stage.draw(2);
    equal(...stage.renderers.map((each) => each.info.memory.geometries));
    stage.renderers[1].dispose();
    equal(stage.handle.enabled, false);
  },
  "a hook on the prototype counts as a shader of the program's own"(stage) {
    const { prototype } = THREE.Material;
    const original = prototype.onBeforeCompile;
    prototype.onBeforeCompile = (program) => {
      program.vertexShader = program.vertexShader.replace("#include <begin_vertex>", `$& ${BEND}`);
    };
    try {
      stage.expectShown();
    } finally {
      prototype.onBeforeCompile = original;
    }
  },
  "the report counts what was culled"(stage) {
    equal(stage.handle.report(), "No scene has been drawn yet.");
    const [near, far] = [cube(0, 6.7, -10), cube(0, 0, 10)];
    near.scale.set(9, 1, 0.1);
    stage.scene.add(near, far);
    stage.draw();
    includes(
      stage.handle.report(),
      "Of 3 objects that can be culled: 1 drawn, 1 outside the view, 1 hidden",
    );
    equal(
      JSON.stringify(stage.handle.stats),
      '{"objects":3,"drawn":1,"outside":1,"hidden":1,"savedCalls":2}',
    );
    includes(stage.handle.why(far), "Left out by three.js itself");
    includes(stage.handle.why(new THREE.Group()), "in no scene");
  },
  async "it can be switched off, detached and attached again"(stage) {
    const [plain, renderer] = stage.renderers;
    equal(await attach(renderer), stage.handle);
    stage.handle.enabled = false;
    equal(stage.draw().calls, 0);
    stage.handle.enabled = true;
    stage.expectCulled();
    stage.handle.detach();
    equal(stage.draw().calls, 0);
    equal(String(renderer.render), String(plain.render));
    check(!Object.hasOwn(renderer.getContext(), "clear"), "a wrapper is left");
    stage.handle = await attach(renderer);
    stage.expectCulled();
  },
  async "it goes on after a lost context is restored"(stage) {
    stage.scene.add(row("instanced").translateZ(-2));
    const before = stage.draw(2).triangles;
    const renderer = stage.renderers[1];
    const event = (name) =>
      new Promise((resolve) =>
        renderer.domElement.addEventListener(name, () => setTimeout(resolve)),
      );
    const extension = renderer.getContext().getExtension("WEBGL_lose_context");
    await Promise.all([event("webglcontextlost"), extension.loseContext()]);
    await Promise.all([event("webglcontextrestored"), extension.restoreContext()]);
    equal(stage.draw(2).triangles, before);
  },
  async "bad arguments are named"({ handle, renderers }) {
    const messageOf = (call) => Promise.try(call).then(() => "no error", String);
    includes(await messageOf(() => attach({})), "renderer must be a THREE.WebGLRenderer");
    includes(await messageOf(() => attach(renderers[0], { backof: false })), '"backof"');
    includes(await messageOf(() => handle.why("crate")), "object must be");
    includes(await messageOf(() => handle.trustShader()), "material must be");
  },
  "it backs off when nothing is hidden, and tries again": Object.assign(
    (stage) => {
      stage.crate.position.x = 5;
      withClock(1, () => stage.draw(24));
      includes(stage.handle.report(), "paused now");
      includes(stage.handle.why(stage.crate), "paused");
      stage.crate.position.x = 0;
      withClock(0, () => {
        for (let frame = 0; frame < 200; frame++) stage.render(stage.renderers[1]);
        stage.expectCulled();
      });
    },
    { options: { backoff: true } },
  ),
};

for (const [name, change] of Object.entries(showing)) {
  cases[`the crate shows when ${name}`] = (stage) => {
    stage.expectCulled();
    change(stage);
    stage.expectShown(3);
  };
}

for (const option of ["antialias", "logarithmicDepthBuffer", "reversedDepthBuffer", "stencil"]) {
  const options = { [option]: true };
  cases[`a scene that changes at random, with ${option}`] = Object.assign(
    (stage) => changeAtRandom(stage, option.length),
    { options },
  );
}

// This one comes last, since the adapter never forgets such a patch.
cases["a patched ShaderChunk stops all culling"] = (stage) => {
  THREE.ShaderChunk.begin_vertex += BEND;
  stage.expectShown();
  includes(stage.handle.report(), "Nothing is culled: a change to ShaderChunk");
};

export const names = Object.keys(cases);

export async function run(name) {
  const stage = await new Stage().start({ stencil: true, ...cases[name].options });
  try {
    await cases[name](stage);
  } finally {
    stage.end();
  }
}
