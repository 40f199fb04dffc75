import type * as THREE from "three";

/** A place to move through: the city, or a dropped file. */
export interface World {
  root: THREE.Object3D;
  eye: THREE.Vector3;
  /** The heading at the start, in radians about y, and the angle above the horizon. */
  yaw: number;
  pitch: number;
  /** A walking pace, in units a second. The clipping planes go by it too. */
  speed: number;
  size: number;
  /** Whether the eye starts off the ground. */
  isFlying: boolean;
  isBlocked?(x: number, z: number): boolean;
  /** Moves the eye along a path, for a visitor who has touched nothing yet. Returns the heading. */
  tour?(seconds: number, eye: THREE.Vector3): number;
}
