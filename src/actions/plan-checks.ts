// The checks of a plan that use the network: each BMC, and the image's server.

import { randomUUID } from 'node:crypto';
import { type Json, omit } from '../base/json.ts';
import { formatBytes, messageOf } from '../base/text.ts';
import type { Images } from '../interfaces/images.ts';
import type { Caller } from '../model/caller.ts';
import { wantsSecureBoot } from '../model/instance/dropped-options.ts';
import { writesImage } from '../model/instance/instance.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';
import type { PlanCheck } from '../model/plan.ts';
import { allowed } from '../model/policy.ts';
import type { PreparedImage } from '../model/prepared-image.ts';
import { failureOf } from '../model/probe.ts';
import type { App } from '../services/app.ts';
import { probeNode } from '../services/probe.ts';
import { requireSecureBoot } from '../steps/core/secure-boot.ts';
import { checkInstance } from '../steps/deploy/check.ts';
import { publicText } from '../store/history.ts';

/** A node as its steps would find it. */
export interface PlannedWork {
  node: Node;
  steps: PlannedStep[];
  configDrive: Json | undefined;
}

export type Checker = (work: PlannedWork) => Promise<PlanCheck[]>;

/** Nodes that request the same image in the same way share one check of it, and none pins it in the cache. */
function sharedPreparing(images: Images): Images['prepare'] {
  const prepared = new Map<string, Promise<PreparedImage>>();
  return (node, signal) => {
    const access = Object.entries(node.driver_info).filter(([key]) => key.startsWith('image_'));
    const wish = omit(node.instance_info, ['configdrive', 'display_name']);
    const key = writesImage(node)
      ? JSON.stringify([wish, access, node.deploy_interface, node.owner, node.lessee, node.tenant_urls])
      : node.uuid;
    const standIn = { ...node, uuid: randomUUID() };
    const image = prepared.get(key) ?? images.prepare(standIn, signal).finally(() => images.release(standIn));
    prepared.set(key, image);
    return image;
  };
}

function verdictOn({ key, format, virtualSize }: PreparedImage, { instance_info: info }: Node): string {
  const what = `A ${format} image${virtualSize ? ` of ${formatBytes(virtualSize)}` : ''}`;
  return key === null
    ? `${what}, which the machine fetches itself, so its checksum is compared only then.`
    : `${what} was fetched${info.image_checksum || info.image_os_hash_value ? ', and its checksum is right' : ''}.`;
}

export function createChecker(app: App, caller: Caller, signal: AbortSignal): Checker {
  const { store, settings } = app;
  const images = { ...app.images, prepare: sharedPreparing(app.images) };

  async function checkBmc(node: Node, steps: PlannedStep[]): Promise<PlanCheck> {
    const failure = failureOf(await probeNode(app, node, { signal, macs: false }));
    if (failure === null && wantsSecureBoot(node) && steps.some(({ phase }) => phase === 'deploy')) {
      try {
        await requireSecureBoot({ driver: app.drivers.bind(node), signal });
      } catch (error) {
        return { name: 'bmc', ok: false, message: publicText(node, messageOf(error)) };
      }
    }
    const told = allowed(caller, 'baremetal:node:get:driver_info', node) ? failure : 'The BMC cannot be used.';
    return {
      name: 'bmc',
      ok: failure === null,
      message: (failure && told) ?? 'The BMC answers, and accepts the sign-in.',
    };
  }

  async function checkImage({ node, steps, configDrive }: PlannedWork): Promise<PlanCheck> {
    const warnings: string[] = [];
    let verdict = 'Its boot files were fetched.';
    const isInspectedFirst = steps.some(({ phase }) => phase === 'inspect');
    const mayRead = !isInspectedFirst && allowed(caller, 'baremetal:node:inventory:get', node);
    try {
      await checkInstance({
        node,
        operation: { steps, facts: {} },
        settings,
        signal,
        images,
        records: {
          inventory: async () => (mayRead ? store.inventories.newest({ node_uuid: node.uuid }) : undefined),
          configDrive: async () => configDrive,
        },
        record: (...effects) =>
          warnings.push(...effects.flatMap((each) => (each.kind === 'history' ? each.event : []))),
        async save(...effects) {
          for (const each of effects)
            if (each.kind === 'facts' && each.facts.image) verdict = verdictOn(each.facts.image, node);
        },
      });
      return { name: 'image', ok: true, message: [verdict, ...warnings].join(' ') };
    } catch (error) {
      return { name: 'image', ok: false, message: publicText(node, messageOf(error)) };
    }
  }

  return ({ node, steps, configDrive }) =>
    Promise.all([
      ...(steps.length > 0 && node.bmc_address !== null ? [checkBmc(node, steps)] : []),
      ...(steps.some((step) => stepId(step) === 'deploy.check_image')
        ? [checkImage({ node, steps, configDrive })]
        : []),
    ]);
}
