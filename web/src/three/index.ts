import * as THREE from "three";
import * as checks from "../checks.js";
import { start } from "../core.js";
import { Hooks } from "./hooks.js";
import type { Obstacle } from "./obstacles.js";
import { NEW_CALLBACK } from "./obstacles.js";
import type { Stats } from "./report.js";
import { partsOf, reportOf, sentence, statsOf, verdictOf } from "./report.js";
import { NEWEST_TESTED, OLDEST_REVISION, REVISION } from "./versions.js";
import type { View } from "./view.js";

export type { Attachment, Stats };

export interface AttachOptions {
  /** False goes on culling even where it costs more than it saves. */
  backoff?: boolean;
}

const attachments = new WeakMap<THREE.WebGLRenderer, Attachment>();

/**
 * From now on, `renderer.render()` leaves out the meshes and instances that are hidden, and draws the
 * same pictures. A renderer that is attached already gives its attachment again.
 */
export async function attach(
  renderer: THREE.WebGLRenderer,
  options: AttachOptions = {},
): Promise<Attachment> {
  if (!(renderer instanceof THREE.WebGLRenderer)) {
    const isCopy = (renderer as { isWebGLRenderer?: boolean } | undefined)?.isWebGLRenderer;
    const found = isCopy ? "one from a second copy of three.js" : checks.describe(renderer);
    throw new TypeError(`renderer must be a THREE.WebGLRenderer, not ${found}`);
  }
  if (REVISION < OLDEST_REVISION) {
    throw new Error(
      `the adapter needs three.js r${OLDEST_REVISION} or later, not r${THREE.REVISION}`,
    );
  }
  const { backoff = true } = checks.options("options", options, "backoff");
  checks.boolean("backoff", backoff);
  await start();
  const attachment = attachments.get(renderer) ?? new Attachment(renderer, backoff);
  attachments.set(renderer, attachment);
  return attachment;
}

class Attachment {
  readonly #hooks: Hooks;
  readonly #warned = new Set<string>();

  /** @internal */
  constructor(renderer: THREE.WebGLRenderer, backoff: boolean) {
    this.#hooks = new Hooks(renderer, backoff, {
      afterPass: (view) => this.#warn(view.obstacle),
      onDispose: () => this.detach(),
    });
  }

  /** While it is false, three.js draws as it would alone. */
  get enabled(): boolean {
    return this.#hooks.isEnabled;
  }

  set enabled(enabled: boolean) {
    this.#hooks.isEnabled = checks.boolean("enabled", enabled) && this.#isAttached;
  }

  /** For the last frame that was culled, of the scene with the most draw calls. */
  get stats(): Stats | undefined {
    const [view] = this.#hooks.views.list();
    return view && statsOf(view);
  }

  /** What was culled and what that cost, and what keeps objects from being culled or from hiding others. */
  report(): string {
    if (!this.enabled) return "Culling is switched off.";
    const views = this.#hooks.views
      .list()
      .filter((view, at) => at === 0 || view.tracker.parts.length > 1);
    const texts = views.map(
      (view, at) => (views.length > 1 ? `View ${at + 1}:\n` : "") + reportOf(view),
    );
    if (REVISION > NEWEST_TESTED) {
      texts.push(
        `The adapter was tested with three.js up to r${NEWEST_TESTED}, and this is r${THREE.REVISION}.`,
      );
    }
    return views.length ? texts.join("\n\n") : "No scene has been drawn yet.";
  }

  /** The same for an object and all below it, or for one instance of an instanced or batched mesh. */
  why(object: THREE.Object3D, instance?: number): string {
    const view = this.#viewOf(object);
    if (instance !== undefined) checks.whole("instance", instance);
    if (!this.enabled) return "Drawn: culling is switched off.";
    return view ? verdictOf(view, object, instance) : "It is in no scene that has been culled.";
  }

  /** Whether the last frame left out the whole of a mesh that three.js alone would have drawn. */
  isCulled(object: THREE.Object3D): boolean {
    const view = this.#viewOf(object);
    const parts =
      this.enabled && view && !view.backoff.isPaused && view.camera ? partsOf(view, object) : [];
    return parts.length > 0 && parts.every((part) => part.isCulled);
  }

  /**
   * Vouches that a material's own shader puts each vertex where a built-in one would, and neither
   * discards pixels nor sets their depth.
   */
  trustShader(material: THREE.Material): void {
    if (!material?.isMaterial)
      throw new TypeError(`material must be a THREE.Material, not ${checks.describe(material)}`);
    this.#hooks.context.trusted.add(material);
  }

  /** Leaves the renderer as it was. `renderer.dispose()` does this too. */
  detach(): void {
    if (!this.#isAttached) return;
    attachments.delete(this.#hooks.context.renderer);
    this.#hooks.detach();
  }

  get #isAttached(): boolean {
    return attachments.get(this.#hooks.context.renderer) === this;
  }

  #viewOf(object: THREE.Object3D): View | undefined {
    if (!object?.isObject3D)
      throw new TypeError(`object must be a THREE.Object3D, not ${checks.describe(object)}`);
    const roots = [object];
    object.traverseAncestors((each) => roots.push(each));
    return this.#hooks.views.list(roots)[0];
  }

  #warn(obstacle: Obstacle | undefined): void {
    if (!obstacle || obstacle === NEW_CALLBACK || this.#warned.has(obstacle.cause)) return;
    this.#warned.add(obstacle.cause);
    console.warn(`viscull: ${sentence(obstacle)} See report() of the attachment.`);
  }
}
