// BMC calls made while the client waits. None takes the node's lease, so none blocks an edit.
import { withDeadline } from '../base/clock.ts';
import type { Json, JsonObject } from '../base/json.ts';
import { TransientError } from '../base/retry.ts';
import { messageOf } from '../base/text.ts';
import type { BootDevice, Driver, Management, VendorMethod } from '../interfaces/hardware.ts';
import type { Caller } from '../model/caller.ts';
import { invalid, Refusal, unsupported } from '../model/errors.ts';
import { didYouMean } from '../model/nearest.ts';
import type { Node } from '../model/node.ts';
import { isWorking } from '../model/states.ts';
import { addHistory, publicText } from '../store/history.ts';
import type { App } from './app.ts';
import { refuseAsLocked } from './node-edits.ts';

export interface NodeRequest {
  app: App;
  caller: Caller;
  /** The caller's right to it has been checked. */
  node: Node;
}

type Action<T> = (driver: Driver, signal: AbortSignal) => Promise<T>;

export function supported<T>(node: Node, what: string, feature: T | undefined): T {
  if (feature === undefined) throw unsupported(`Driver ${node.driver} does not support ${what}.`);
  return feature;
}

async function inTime<T>(
  app: App,
  work: (signal: AbortSignal) => Promise<T>,
  clean = (text: string) => text,
): Promise<T> {
  const seconds = app.settings['api.bmc_timeout'];
  const late = (): Error => new TransientError(`The BMC did not answer within ${seconds} seconds (api.bmc_timeout).`);
  try {
    return await withDeadline(seconds * 1000, undefined, late, work);
  } catch (error) {
    const kind = error instanceof Refusal ? error.kind : error instanceof TransientError ? 'unavailable' : 'invalid';
    throw new Refusal(kind, clean(messageOf(error)), { cause: error });
  }
}

export function askBmc<T>({ app, node }: NodeRequest, action: Action<T>): Promise<T> {
  return inTime(
    app,
    (signal) => action(app.drivers.bind(node), signal),
    (text) => publicText(node, text),
  );
}

export function recordInHistory(
  { app, caller, node }: NodeRequest,
  severity: 'INFO' | 'ERROR',
  event: string,
): Promise<void> {
  const { user, project } = caller;
  return app.store.transaction(async (tx) => {
    if (await tx.nodes.lock(node.uuid)) {
      await addHistory(tx, node, { severity, event_type: 'management', event, user, project });
    }
  });
}

/** Changes something, and records who asked. `what` is a noun phrase. */
export async function commandBmc<T>(request: NodeRequest, what: string, action: Action<T>): Promise<T> {
  const result = await askBmc(request, action);
  await recordInHistory(request, 'INFO', `Done: ${what}.`);
  return result;
}

/** For what would change how the machine boots, which a running operation relies on. */
export function requireIdle(node: Node, what: string): void {
  if (isWorking(node)) refuseAsLocked(node, `${what} is not possible`);
}

export async function setBootDevice(request: NodeRequest, wanted: BootDevice): Promise<void> {
  const what = `setting the boot device to ${wanted.device}`;
  requireIdle(request.node, what);
  const set = await commandBmc(request, what, ({ management }, signal) => management.setBootDevice(wanted, signal));
  if (!wanted.persistent) return;
  // If the BMC can't remember the device, the driver sets it again before every start.
  await request.app.store.transaction(async (tx) => {
    const node = await tx.nodes.lock(request.node.uuid);
    const remembered = set.persistent ? undefined : wanted.device;
    if (!node || node.driver_internal_info.redfish_boot_device === remembered) return;
    await tx.nodes.update(node.uuid, {
      driver_internal_info: { ...node.driver_internal_info, redfish_boot_device: remembered },
    });
  });
}

export const mediaOf = ({ node }: NodeRequest, { media }: Management): NonNullable<Management['media']> =>
  supported(node, 'virtual media', media);

export async function listMedia(request: NodeRequest): Promise<object[]> {
  const slots = await askBmc(request, ({ management }, signal) => mediaOf(request, management).list(signal));
  // Mask the URL: whoever has a boot medium's URL can get its agent's token.
  return slots.map((slot) => ({ ...slot, image: slot.image && publicText(request.node, slot.image) }));
}

export interface VendorCall {
  name: string;
  httpMethod: string;
  args: JsonObject;
}

/** An asynchronous method has only been started. */
export type VendorResult = { started: true } | { value: Json };

function vendorMethod(
  methods: Readonly<Record<string, VendorMethod>>,
  { name, httpMethod, args }: VendorCall,
): VendorMethod {
  const method = Object.hasOwn(methods, name) ? methods[name] : undefined;
  if (!method) throw invalid(`No handler for method ${name}.${didYouMean(name, Object.keys(methods))}`);
  if (!method.httpMethods.includes(httpMethod)) {
    throw invalid(`The method ${name} does not support HTTP ${httpMethod}. Use ${method.httpMethods.join(' or ')}.`);
  }
  method.checkArgs?.(args);
  return method;
}

function inBackground(app: App, work: Promise<unknown>): VendorResult {
  work.catch((err: unknown) => app.log.warn({ err }, 'A vendor method failed'));
  return { started: true };
}

export function vendorMethodsOf({ app, node }: NodeRequest): Driver['vendor'] {
  const { vendor } = app.drivers.bind(node);
  return supported(node, 'vendor methods', node.vendor_interface === 'no-vendor' ? undefined : vendor);
}

export async function callNodeVendor(request: NodeRequest, call: VendorCall): Promise<VendorResult> {
  const method = vendorMethod(vendorMethodsOf(request), call);
  const what = `the vendor method ${call.name}`;
  const action: Action<Json> = (_, signal) => method.call(call.httpMethod, call.args, signal);
  if (call.httpMethod === 'GET') return { value: await askBmc(request, action) };
  if (!method.sharesNode) requireIdle(request.node, what);
  const result = commandBmc(request, what, action);
  if (!method.async) return { value: await result };
  return inBackground(
    request.app,
    result.catch((error: unknown) => recordInHistory(request, 'ERROR', `Failed: ${what}. ${messageOf(error)}`)),
  );
}

export async function callDriverVendor(app: App, methods: Driver['vendor'], call: VendorCall): Promise<VendorResult> {
  const method = vendorMethod(methods, call);
  const result = inTime(app, (signal) => method.call(call.httpMethod, call.args, signal));
  return method.async ? inBackground(app, result) : { value: await result };
}
