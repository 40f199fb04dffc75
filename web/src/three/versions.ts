import * as THREE from "three";

export const REVISION = Number.parseInt(THREE.REVISION, 10);
export const OLDEST_REVISION = 170;
export const NEWEST_TESTED = 188;
