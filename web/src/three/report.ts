// The texts of report() and why().
import type * as THREE from "three";
import type { Obstacle } from "./obstacles.js";
import { Effect } from "./obstacles.js";
import type { Part } from "./part.js";
import { NO_ID } from "./part.js";
import type { View } from "./view.js";

/** Of the objects that three.js would draw, and that can be culled. Each instance counts as one. */
export interface Stats {
  objects: number;
  drawn: number;
  /** Culled as outside the view, although three.js's bounding sphere reaches into it. */
  outside: number;
  /** Culled as hidden behind others. */
  hidden: number;
  /** The draw calls that were left out. */
  savedCalls: number;
}

const figure = (count: number) => count.toLocaleString("en-US");
const objects = (count: number) => `${figure(count)} object${count === 1 ? "" : "s"}`;

export const sentence = ({ effect, cause, remedy }: Obstacle) =>
  `${effect}: ${cause}. ${remedy}`.trimEnd();

/** Counts all of each part's slots, or only one. */
export function statsOf(view: View, parts = view.tracker.parts, slot?: number): Stats {
  const stats = { objects: 0, drawn: 0, outside: 0, hidden: 0, savedCalls: 0 };
  if (!view.camera) return stats;
  const inView = view.tracker.inView(view.camera);
  for (const part of parts) {
    stats.savedCalls += Number(part.isCulled);
    for (const id of slot === undefined ? part.ids : part.ids.slice(slot, slot + 1)) {
      if (id === NO_ID || !part.mayBeCulled) continue;
      stats.objects++;
      stats[
        !part.culled || view.tracker.kept[id] ? "drawn" : inView.has(id) ? "hidden" : "outside"
      ]++;
    }
  }
  return stats;
}

function outcomeOf({ objects: count, drawn, outside, hidden }: Stats, isLimited: boolean): string {
  if (!count) return "There is nothing that can be culled.";
  const outcome =
    `Of ${objects(count)} that can be culled: ${figure(drawn)} drawn, ` +
    `${figure(outside)} outside the view, ${figure(hidden)} hidden behind others.`;
  return hidden || isLimited ? outcome : `${outcome} With none hidden, there is little to gain.`;
}

export function reportOf(view: View): string {
  const { backoff, tracker, obstacle } = view;
  const lines = obstacle && !view.camera ? [] : [outcomeOf(statsOf(view), !!obstacle)];
  if (view.camera) {
    const following = tracker.changed ? `, with ${objects(tracker.changed)} moved or changed` : "";
    lines.push(`The adapter takes ${backoff.cost.toFixed(1)} ms in a frame${following}.`);
  }
  if (backoff.pausedPasses) {
    lines.push(
      `Culling cost more than it saved, so ${figure(backoff.pausedPasses)} of ${figure(backoff.passes)} ` +
        `frames were drawn without it. It is ${backoff.isPaused ? "paused now, and will be tried again" : "on now"}.`,
    );
  }
  if (obstacle) lines.push(sentence(obstacle));

  const counts = new Map<Obstacle, number>();
  for (const part of tracker.parts) {
    if (part.obstacle) counts.set(part.obstacle, (counts.get(part.obstacle) ?? 0) + 1);
  }
  for (const effect of Object.values(Effect)) {
    const found = [...counts]
      .filter(([each]) => each.effect === effect)
      .sort((a, b) => b[1] - a[1]);
    if (found.length) lines.push(`${effect}:`);
    for (const [{ cause, remedy }, count] of found)
      lines.push(`  - ${objects(count)}: ${cause}. ${remedy}`.trimEnd());
  }
  return lines.join("\n");
}

/** Its draw calls in the last pass: one, or one for each of its materials. */
export function partsOf(view: View, object: THREE.Object3D): Part[] {
  const groups = (object as THREE.Mesh).geometry?.groups ?? [];
  return [null, ...groups].flatMap((group) => view.tracker.find(object, group) ?? []);
}

export function verdictOf(
  view: View,
  object: THREE.Object3D,
  instance: number | undefined,
): string {
  if (view.backoff.isPaused) return "Drawn: culling is paused, because it cost more than it saved.";
  if (view.obstacle?.effect === Effect.NO_CULLING) return sentence(view.obstacle);
  const parts: Part[] = [];
  object.traverse((each) => parts.push(...partsOf(view, each)));
  if (!parts.length) {
    return "Left out by three.js itself: in the last frame it was outside the view, not visible, on another layer or not in the scene.";
  }
  const { objects: count, drawn, outside, hidden } = statsOf(view, parts, instance);
  const lines = [];
  if (count && count === drawn) lines.push("Drawn: it may be visible.");
  else if (count && count === outside) lines.push("Culled: it is outside the view.");
  else if (count && count === hidden) lines.push("Culled: it is hidden behind other objects.");
  else if (count) {
    lines.push(
      `${figure(drawn)} of its ${objects(count)} may be visible. Outside the view: ${figure(outside)}. Hidden: ${figure(hidden)}.`,
    );
  }
  for (const obstacle of new Set([view.obstacle, ...parts.map((part) => part.obstacle)])) {
    if (obstacle) lines.push(sentence(obstacle));
  }
  return (
    lines.join(" ") ||
    "Left out by three.js itself: there is no such instance, or it is not visible."
  );
}
