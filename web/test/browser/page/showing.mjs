// Each of these makes the hidden crate show, in a way that the adapter must notice.
import * as THREE from "three";
import { cube, mesh } from "./stage.mjs";

const set = (name, options) => (stage) =>
  Object.assign(stage[name].material, options, { needsUpdate: true });
const shader = (position, fragment = "") =>
  new THREE.ShaderMaterial({
    vertexShader: `void main() { gl_Position = projectionMatrix * modelViewMatrix * vec4(${position}, 1); }`,
    fragmentShader: `void main() { ${fragment} gl_FragColor = vec4(1, 0, 0, 1); }`,
  });
const clipAll = [new THREE.Plane(new THREE.Vector3(0, 0, -1), -7)];

/** It lies before the wall, and is drawn between the crate and the wall. */
function addBetween(stage, options) {
  const between = mesh(new THREE.PlaneGeometry(2, 2), options, 0, 0, -4);
  [stage.crate.renderOrder, between.renderOrder, stage.wall.renderOrder] = [1, 2, 3];
  stage.scene.add(between);
}

/** Makes a change from a callback, after the crate is drawn and before the wall is. */
const inMidFrame = (change) => (stage) => {
  const changer = Object.assign(cube(4, 0, -6, { color: "blue" }), { renderOrder: -1 });
  changer.onBeforeRender = () => change(stage);
  stage.crate.renderOrder = -2;
  stage.scene.add(changer);
};

export const showing = {
  "the wall moves": ({ wall }) => wall.position.setX(3),
  "the crate moves": ({ crate }) => crate.position.setX(5),
  "the crate gets a parent that is elsewhere": ({ scene, crate }) =>
    scene.add(new THREE.Group().translateX(5).add(crate)),
  "the camera moves": ({ camera }) => camera.position.setZ(-6),
  "the near plane passes the wall": ({ camera }) =>
    Object.assign(camera, { near: 6 }).updateProjectionMatrix(),
  "the wall is removed": ({ wall }) => wall.removeFromParent(),
  "the wall is not visible": ({ wall }) => Object.assign(wall, { visible: false }),
  "the wall's material is not visible": set("wall", { visible: false }),
  "the wall is on another layer": ({ wall }) => wall.layers.set(3),
  "the wall's bounding sphere is stale": ({ wall }) => wall.geometry.boundingSphere.center.setX(99),
  "the wall turns its back": ({ wall }) => wall.rotateY(Math.PI),
  "the wall is mirrored": ({ wall }) => wall.scale.setZ(-1),
  "the wall has only a back": set("wall", { side: THREE.BackSide }),
  "the wall is transparent": set("wall", { transparent: true, opacity: 0.5 }),
  "the wall adds its colour": (stage) => {
    set("wall", { blending: THREE.AdditiveBlending })(stage);
    stage.wall.renderOrder = 1;
  },
  "the wall is a wireframe": set("wall", { wireframe: true }),
  "the wall fails its alpha test": set("wall", { alphaTest: 0.5, opacity: 0.2 }),
  "the wall has hashed alpha": set("wall", { alphaHash: true, opacity: 0.2 }),
  "the wall writes no depth": set("wall", { depthWrite: false }),
  "the wall has no depth test": set("wall", { depthTest: false }),
  "the wall never passes": set("wall", { depthFunc: THREE.NeverDepth }),
  "the wall is pushed back": set("wall", { polygonOffset: true, polygonOffsetUnits: 5e6 }),
  "the wall writes no colour": (stage) => {
    set("wall", { colorWrite: false })(stage);
    stage.wall.renderOrder = 1;
  },
  "the wall fails the stencil test": set("wall", {
    stencilWrite: true,
    stencilFunc: THREE.NeverStencilFunc,
  }),
  "the wall is clipped": (stage) => {
    for (const each of stage.renderers) each.localClippingEnabled = true;
    set("wall", { clippingPlanes: clipAll })(stage);
  },
  "the renderer clips": ({ renderers }) =>
    renderers.map((each) => each.clippingPlanes.push(...clipAll)),
  "the wall is glass": ({ wall }) => {
    wall.material = new THREE.MeshPhysicalMaterial({ transmission: 1, roughness: 0 });
  },
  "the wall's shader discards": ({ wall }) =>
    Object.assign(wall, { material: shader("position", "discard;") }),
  "the wall's shader is patched": set("wall", {
    onBeforeCompile(program) {
      program.fragmentShader = program.fragmentShader.replace("void main() {", "$& discard;");
    },
  }),
  "the wall's vertices move": ({ wall }) => wall.geometry.translate(3, 0, 0),
  "the wall gets other vertices": ({ wall }) =>
    wall.geometry.setAttribute("position", new THREE.PlaneGeometry(0.1, 0.1).attributes.position),
  "the wall gets another geometry": ({ wall }) =>
    Object.assign(wall, { geometry: new THREE.PlaneGeometry(0.1, 0.1) }),
  "the wall is uploaded again after dispose": ({ wall }) => {
    wall.geometry.dispose();
    wall.geometry.attributes.position.array.fill(0);
  },
  "the wall's indices change": ({ wall }) => {
    wall.geometry.index.array.reverse();
    wall.geometry.index.needsUpdate = true;
  },
  "half of the wall is in its draw range": ({ wall }) => wall.geometry.setDrawRange(0, 3),
  "half of the wall has a material": ({ wall }) => {
    wall.material = [wall.material];
    wall.geometry.addGroup(3, 3, 0);
  },
  "the wall morphs": ({ wall }) => {
    wall.geometry.morphAttributes.position = [
      new THREE.PlaneGeometry(0.1, 0.1).attributes.position,
    ];
    wall.morphTargetInfluences = [1];
    wall.material.needsUpdate = true;
  },
  "the wall is an LOD that is not shown": ({ scene, wall }) =>
    scene.add(new THREE.LOD().translateZ(-1).addLevel(new THREE.Group(), 0).addLevel(wall, 50)),
  "the wall's matrix holds a NaN": ({ wall }) => wall.position.setX(Number.NaN),
  "the crate has no depth test": set("crate", { depthTest: false }),
  "the crate shows where it is behind": set("crate", { depthFunc: THREE.GreaterDepth }),
  "the crate's shader moves it": ({ crate }) =>
    Object.assign(crate, { material: shader("position + vec3(5, 0, 0)") }),
  "the crate is displaced": ({ crate }) => {
    const displacementMap = new THREE.DataTexture(new Uint8Array(4).fill(255));
    displacementMap.needsUpdate = true;
    crate.material = new THREE.MeshLambertMaterial({
      emissive: "red",
      displacementMap,
      displacementScale: 6,
    });
  },
  "the crate is a large point": ({ scene, crate }) => {
    const points = new THREE.Points(
      crate.geometry,
      new THREE.PointsMaterial({ color: "red", size: 15 }),
    );
    scene.add(points.translateZ(-10).translateX(3));
  },
  "a mask keeps the wall from covering the crate": (stage) =>
    addBetween(stage, { colorWrite: false }),
  "a glow keeps the wall from covering the crate": (stage) =>
    addBetween(stage, { color: 0x000010, blending: THREE.AdditiveBlending }),
  "an object resets the depth after the wall": ({ scene, crate }) => {
    const reset = mesh(new THREE.PlaneGeometry(9, 9), { depthFunc: THREE.AlwaysDepth }, 0, 0, -20);
    [reset.renderOrder, crate.renderOrder] = [1, 2];
    scene.add(reset);
  },
  "a callback clears the depth": ({ scene, crate }) => {
    const clearer = Object.assign(cube(4, 0, -6, { color: "blue" }), { renderOrder: 1 });
    clearer.onBeforeRender = (renderer) => renderer.clearDepth();
    crate.renderOrder = 2;
    scene.add(clearer);
  },
  "a callback moves the wall": inMidFrame(({ wall }) => wall.matrixWorld.setPosition(3, 0, -5)),
  "a callback cuts the wall's draw range": (stage) => {
    stage.scene.onAfterRender = () => stage.wall.geometry.setDrawRange(0, 6);
    inMidFrame(({ wall }) => wall.geometry.setDrawRange(0, 3))(stage);
  },
  "a callback masks the colours of the wall": ({ scene, wall, crate }) => {
    const [before, after] = [1, 3].map((renderOrder) =>
      Object.assign(cube(4, 0, -6, { color: "blue" }), { renderOrder }),
    );
    const setMask = (flag) => (renderer) => renderer.getContext().colorMask(flag, flag, flag, flag);
    [before.onAfterRender, after.onBeforeRender] = [setMask(false), setMask(true)];
    [crate.renderOrder, wall.renderOrder] = [0, 2];
    scene.add(before, after);
  },
  "the depth mask is locked": (stage) => {
    stage.render = (renderer) => {
      const { depth } = renderer.state.buffers;
      renderer.clear();
      depth.setMask(false);
      depth.setLocked(true);
      renderer.render(stage.scene, stage.camera);
      depth.setLocked(false);
      depth.setMask(true);
    };
  },
  "the camera is mirrored": ({ camera, crate }) => {
    camera.projectionMatrix.elements[0] *= -1;
    crate.material.side = THREE.DoubleSide;
  },
  "an override shows only backs": ({ scene }) => {
    scene.overrideMaterial = new THREE.MeshBasicMaterial({ color: "red", side: THREE.BackSide });
  },
  "a second camera looks from behind": (stage) => {
    const second = stage.camera.clone().translateZ(-20).rotateY(Math.PI);
    stage.render = (renderer) =>
      [stage.camera, second].map((each) => renderer.render(stage.scene, each));
  },
};
