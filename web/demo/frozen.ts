// Shows, from outside, what one camera drew and what viscull culled for it.
import * as THREE from "three";
import type { Attachment } from "viscull/three";

// The corners of a box are numbered by their bits for x, y and z. An edge changes one bit.
const EDGES = [0, 1, 2, 3, 4, 5, 6, 7, 0, 2, 1, 3, 4, 6, 5, 7, 0, 4, 1, 5, 2, 6, 3, 7];
const UNSEEN_LAYER = 1;

function edgesOf({ min, max }: THREE.Box3, transform: THREE.Matrix4): THREE.Vector3[] {
  return EDGES.map((corner) =>
    new THREE.Vector3(
      corner & 1 ? max.x : min.x,
      corner & 2 ? max.y : min.y,
      corner & 4 ? max.z : min.z,
    ).applyMatrix4(transform),
  );
}

function lines(
  points: THREE.Vector3[],
  options: THREE.LineBasicMaterialParameters,
): THREE.LineSegments {
  return new THREE.LineSegments(
    new THREE.BufferGeometry().setFromPoints(points),
    new THREE.LineBasicMaterial(options),
  );
}

export class FrozenView {
  readonly overlay = new THREE.Group();
  drawn = 0;
  culled = 0;
  readonly #root: THREE.Object3D;

  /** The last frame must have been culled for `camera`. */
  constructor(root: THREE.Object3D, camera: THREE.Camera, attachment: Attachment) {
    this.#root = root;
    const clipFromWorld = camera.projectionMatrix.clone().multiply(camera.matrixWorldInverse);
    const frustum = new THREE.Frustum().setFromProjectionMatrix(clipFromWorld);
    const boxes: THREE.Vector3[] = [];
    root.traverse((object) => {
      const mesh = object as THREE.Mesh;
      if (!mesh.isMesh) return;
      if (attachment.isCulled(mesh)) {
        this.culled++;
        if (!mesh.geometry.boundingBox) mesh.geometry.computeBoundingBox();
        boxes.push(...edgesOf(mesh.geometry.boundingBox as THREE.Box3, mesh.matrixWorld));
      } else if (frustum.intersectsObject(mesh)) {
        this.drawn++;
        return;
      }
      // Unlike `visible`, a layer leaves the mesh's children alone.
      mesh.layers.set(UNSEEN_LAYER);
    });
    const clipSpace = new THREE.Box3().setFromCenterAndSize(
      new THREE.Vector3(),
      new THREE.Vector3(2, 2, 2),
    );
    this.overlay.add(
      lines(boxes, { color: 0xff2a2a }),
      lines(edgesOf(clipSpace, clipFromWorld.invert()), {
        color: 0xffe14d,
        fog: false,
        depthTest: false,
      }),
    );
  }

  restore(): void {
    this.#root.traverse((object) => object.layers.set(0));
    this.overlay.removeFromParent();
  }
}
