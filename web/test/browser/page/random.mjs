// A crowd of meshes, instances and batches, of which something changes before every frame.
import * as THREE from "three";
import { check } from "./stage.mjs";

export function changeAtRandom(stage, seed, frames = 60) {
  let state = seed * 7919 + 1;
  const random = (lo = 0, hi = 1) => {
    state = (state * 48271) % 2147483647;
    return lo + ((hi - lo) * state) / 2147483647;
  };
  const pick = (list) => list[Math.floor(random(0, list.length))];
  const geometries = [
    new THREE.BoxGeometry(),
    new THREE.PlaneGeometry(2, 2),
    new THREE.SphereGeometry(0.7, 9, 6),
  ];
  const styles = [
    ...Array(12).fill({}),
    { side: THREE.DoubleSide },
    { side: THREE.BackSide },
    { transparent: true, opacity: 0.5 },
    { transparent: true, opacity: 0.5, side: THREE.DoubleSide },
    { depthWrite: false },
    { wireframe: true },
  ];
  const materials = styles.map(
    (style) => new THREE.MeshBasicMaterial({ color: random(0, 0xffffff), ...style }),
  );

  function matrix(mayMirror) {
    const vector = (lo, hi) => new THREE.Vector3(random(lo, hi), random(lo, hi), random(lo, hi));
    const scale = vector(0.2, 1).multiplyScalar(random() < 0.15 ? 8 : 1);
    if (mayMirror && random() < 0.2) scale.x *= -1;
    const turn = new THREE.Quaternion().setFromEuler(
      new THREE.Euler().setFromVector3(vector(0, 7)),
    );
    return new THREE.Matrix4().compose(vector(-10, 10), turn, scale);
  }

  const instances = new THREE.InstancedMesh(geometries[0], materials[0], 60);
  const batch = new THREE.BatchedMesh(60, 200, 600, materials[1]);
  const shapes = geometries.map((each) => batch.addGeometry(each));
  for (let at = 0; at < 60; at++) {
    batch.setMatrixAt(batch.addInstance(pick(shapes)), matrix(true));
    instances.setMatrixAt(at, matrix(true));
    for (const each of [batch, instances])
      each.setColorAt(at, new THREE.Color(random(0, 0xffffff)));
  }
  const meshes = Array.from(
    { length: 120 },
    () => new THREE.Mesh(pick(geometries), pick(materials)),
  );
  const move = (mesh) => matrix(true).decompose(mesh.position, mesh.quaternion, mesh.scale);
  meshes.forEach(move);
  stage.scene.add(instances, batch, ...meshes);

  const slot = () => Math.floor(random(0, 60));
  const changes = [
    move,
    (mesh) => Object.assign(mesh, { visible: !mesh.visible }),
    (mesh) => Object.assign(mesh, { material: pick(materials), geometry: pick(geometries) }),
    (mesh) => Object.assign(mesh, { renderOrder: pick([-1, 0, 1]) }),
    (mesh) => (mesh.parent ? mesh.removeFromParent() : stage.scene.add(mesh)),
    (mesh) => mesh.layers.toggle(0),
    () => batch.setVisibleAt(slot(), random() < 0.6).setMatrixAt(slot(), matrix(true)),
    () => Object.assign(instances, { count: 30 + (slot() >> 1) }).position.setX(random()),
    () => {
      instances.setMatrixAt(slot(), matrix(true));
      instances.instanceMatrix.needsUpdate = true;
    },
  ];
  let culled = 0;
  for (let frame = 0; frame < frames; frame++) {
    for (let count = 0; count < 8; count++) pick(changes)(pick(meshes));
    if (frame % 3 === 0)
      matrix(false).decompose(stage.camera.position, stage.camera.quaternion, new THREE.Vector3());
    stage.draw();
    culled += stage.handle.stats.hidden;
  }
  check(culled > 3 * frames, `only ${culled} objects were found hidden`);
}
