// `firmware.update`. The BMC is updated first, since its restart can lose staged images. The rest share one restart.

import { isObject, type JsonObject } from '../../base/json.ts';
import { known, valueIfKnown } from '../../base/reading.ts';
import { urlHoldsSecret } from '../../base/redact.ts';
import { messageOf } from '../../base/text.ts';
import type { BmcJob, Component, Components } from '../../interfaces/firmware.ts';
import { done, type Effect, type Outcome, type StepContext, type StepDefinition } from '../../interfaces/step.ts';
import { type Checksum, parseChecksum } from '../../model/checksum.ts';
import { invalid } from '../../model/errors.ts';
import { warning } from '../core/changes.ts';
import { defineMemo } from '../kit/memo.ts';
import { awaitSteadyBmc } from './bmc.ts';
import { requireAnswer } from './discovery.ts';
import { driverPart, hasEnded, type JobState, jobState, lookAgain, onRequest, outOfBand, sendOnce } from './jobs.ts';
import { finish, prepareRestart, restartOnce, selfTestIsOver } from './restart.ts';

type Update = { component: string; url: string; wait: number; checksum: Checksum | null };
type Versions = Record<string, string | null>;
type Prepared = { before: Versions; pushed: string[] };

const memo = defineMemo<{
  prepared: Prepared;
  [component: `job ${string}`]: BmcJob;
  /** This and the next two are times on the steady clock. */
  [component: `delivered ${string}`]: number;
  'bmc sent': number;
  'bmc flashed': number;
  /** Its update was staged, so it was asked to restart. */
  'bmc restarted': boolean;
  applied: boolean;
}>();

function readUpdate({ component, url, wait = 0, checksum, ...rest }: JsonObject, at: string): Update {
  if (Object.keys(rest).length > 0) throw invalid(`${at} takes only component, url, wait and checksum.`);
  if (typeof component !== 'string' || !/^(bios|bmc|nic:[ -~]{1,200})$/.test(component))
    throw invalid(`${at}.component must be bios, bmc or nic:ID, as the node's /firmware lists them.`);
  if (typeof url !== 'string' || !/^(https?|swift):$/.test(URL.parse(url)?.protocol ?? ''))
    throw invalid(`${at}.url must be an http or https URL, or swift://CONTAINER/OBJECT.`);
  if (typeof wait !== 'number' || wait < 0 || wait > 86_400) throw invalid(`${at}.wait must be 0 to 86400 seconds.`);
  if (checksum === undefined) return { component, url, wait, checksum: null };
  try {
    return { component, url, wait, checksum: parseChecksum(typeof checksum === 'string' ? checksum : '', at, null) };
  } catch {
    throw invalid(`${at}.checksum must be the hex digits of a checksum, such as SHA-256.`);
  }
}

function askedUpdates({ settings }: JsonObject): Update[] {
  if (!Array.isArray(settings) || settings.length === 0 || !settings.every(isObject))
    throw invalid('The argument "settings" must be a list of objects, each with a "component" and a "url".');
  const updates = settings.map((entry, index) => readUpdate(entry, `settings[${index}]`));
  if (new Set(updates.map(({ component }) => component)).size < updates.length)
    throw invalid('A component is named twice in "settings". Use one step for each of its images.');
  return updates.sort((a, b) => Number(b.component === 'bmc') - Number(a.component === 'bmc'));
}

const allOf = ({ onBoard, cards }: Components): Component[] => [...onBoard, ...(valueIfKnown(cards) ?? [])];

/** A component that shows no version is left out. Cards that the BMC can't see now stay as they are stored. */
export function firmwareEffect(components: Components, flashed: readonly string[] = []): Effect {
  return {
    kind: 'firmware',
    keepsOthers: components.cards.kind === 'unknown',
    components: allOf(components).flatMap(({ name, version, vendor, model, serial }) =>
      version === null
        ? []
        : {
            component: name,
            initial_version: version,
            current_version: version,
            last_version_flashed: flashed.includes(name) ? version : null,
            vendor,
            model,
            serial_number: serial,
          },
    ),
  };
}

const versionsOf = (components: Components): Versions =>
  Object.fromEntries(allOf(components).map(({ name, version }) => [name, version]));

const isCard = (component: string): boolean => component.startsWith('nic:');

/** Waits for the cards only if one of them is to be updated. */
function askComponents(context: StepContext, updates: Update[]) {
  const needed = updates.map(({ component }) => component).filter(isCard);
  return requireAnswer<Components>(context, {
    what: 'the network cards',
    async read() {
      const components = await driverPart(context, 'firmware').read(context.signal);
      return needed.length > 0 && components.cards.kind === 'unknown' ? components.cards : known(components);
    },
    isEmpty: (components) => needed.length > 0 && !allOf(components).some(({ name }) => isCard(name)),
  });
}

/** Refuses an impossible update before anything is flashed, and decides which images the service pushes to the BMC. */
async function prepare(context: StepContext, updates: Update[], components: Components): Promise<Prepared> {
  const firmware = driverPart(context, 'firmware');
  await context.save(firmwareEffect(components));
  const before = versionsOf(components);
  const unknownUpdate = updates.find(({ component }) => !Object.hasOwn(before, component));
  if (unknownUpdate)
    throw new Error(
      `This machine has no component ${unknownUpdate.component}. It has: ${Object.keys(before).join(', ')}.`,
    );

  const ways = await firmware.readWays(context.signal);
  if (!ways.url && !ways.push) throw new Error("This node's BMC offers no way to update firmware.");
  const setting = context.settings['redfish.firmware_transfer'];
  const pushes = ({ url, checksum }: Update): boolean =>
    checksum !== null ||
    /^swift:/i.test(url) ||
    setting === 'push' ||
    (setting === 'auto' && (!ways.url || (ways.push && urlHoldsSecret(url))));
  if (updates.some((update) => !ways[pushes(update) ? 'push' : 'url'])) {
    throw new Error(
      `This node's BMC can only ${ways.url ? 'fetch an image itself, so no checksum can be checked' : 'be sent an image'}. ` +
        `Set redfish.firmware_transfer to auto${ways.url ? ', and give no checksum' : ''}.`,
    );
  }
  return { before, pushed: updates.filter(pushes).map(({ component }) => component) };
}

async function start(context: StepContext, update: Update, push: boolean): Promise<BmcJob> {
  const { images, node, signal } = context;
  const { component, url } = update;
  if (component !== 'bmc') await prepareRestart(context, 'firmware');
  const firmware = driverPart(context, 'firmware');
  if (!push) return sendOnce(context, component, () => firmware.updateFromUrl(component, url, signal));
  return images.withDownload(node, { ...update, fromTenant: context.step.fromTenant }, signal, (file) =>
    sendOnce(context, component, () => firmware.updateFromFile(component, file, signal)),
  );
}

const updating = (component: string): string => `update the firmware of ${component}`;

/** A BMC restarts some time after its update, and is unreliable at first. Any error counts as "still restarting". */
async function awaitBmc(context: StepContext, job: BmcJob, before: Versions): Promise<Outcome> {
  const { settings, signal, operation } = context;
  const reasonOf = (error: unknown): string => {
    signal.throwIfAborted();
    return messageOf(error);
  };
  const seen = await driverPart(context, 'firmware').read(signal).then(versionsOf, reasonOf);
  const limit = settings['redfish.job_timeout'];
  if ((await memo.secondsSince(context, 'bmc sent')) > limit) {
    const last = typeof seen === 'string' ? ` ${seen}` : '';
    throw new Error(`The BMC was not steady within ${limit} s of its update (redfish.job_timeout).${last}`);
  }
  if (typeof seen === 'string') return awaitSteadyBmc(context, false);
  if (seen.bmc === before.bmc) {
    const state = await jobState(context, job, updating('bmc'), true);
    if (state === 'running') return lookAgain(context, 'The BMC is updating its own firmware.');
    if (state === 'staged' && !memo.read(operation)['bmc restarted']) {
      await context.save(memo.set('bmc restarted', true));
      await context.driver.management.restartBmc?.(signal);
    }
    if ((await memo.secondsSince(context, 'bmc flashed')) < settings['redfish.firmware_update_wait_unresponsive_bmc'])
      return lookAgain(context, 'Waiting for the BMC to restart with its new firmware.');
  }
  return awaitSteadyBmc(context, true);
}

/** Done once the BMC has flashed or staged the image. */
async function deliver(context: StepContext, update: Update, job: BmcJob, before: Versions): Promise<Outcome> {
  const { component, wait } = update;
  if (!memo.read(context.operation)[`delivered ${component}`]) {
    const outcome =
      component === 'bmc'
        ? await awaitBmc(context, job, before)
        : (await jobState(context, job, updating(component))) === 'running'
          ? lookAgain(context, `The BMC is updating the firmware of ${component}.`)
          : done;
    if (outcome.kind === 'wait') return outcome;
  }
  const waited = await memo.secondsSince(context, `delivered ${component}`);
  return waited < wait ? lookAgain(context, `Waiting for ${wait} s after ${component}, as asked.`) : done;
}

/** Restarts the machine, unless only the BMC was updated, then checks each update by its version and its job. */
async function takeEffect(context: StepContext, jobs: Map<string, BmcJob>, before: Versions): Promise<Outcome> {
  const onHost = [...jobs.keys()].filter((component) => component !== 'bmc');
  if (onHost.length > 0) await restartOnce(context, 'firmware');
  const restarting = lookAgain(context, 'The machine is restarting to apply its firmware.');
  for (const component of onHost)
    if (!hasEnded(await jobState(context, jobs.get(component) ?? null, updating(component)))) return restarting;

  const components = await driverPart(context, 'firmware').read(context.signal);
  const now = versionsOf(components);
  // An adapter may show no version while the machine is off or starting.
  const same = [...jobs.keys()].filter((each) => (now[each] ?? before[each]) === before[each]);
  if (onHost.some((each) => same.includes(each)) && !(await selfTestIsOver(context, 'firmware', true)))
    return restarting;

  if (components.cards.kind === 'unknown' && same.some(isCard))
    throw new Error(
      `The update could not be read back, since the BMC can't show the network cards. ${components.cards.reason}`,
    );
  const ends = new Map<string, JobState>();
  for (const each of same) ends.set(each, await jobState(context, jobs.get(each) ?? null, updating(each)));
  // The same image may have been flashed again, but only a job that has succeeded shows that.
  const doubtful = same.filter((each) => ends.get(each) !== 'done' || jobs.get(each) === null);
  await context.save(
    firmwareEffect(
      components,
      [...jobs.keys()].filter((each) => !doubtful.includes(each)),
    ),
  );
  if (doubtful.length > 0) {
    throw new Error(
      `The version of ${doubtful.join(' and ')} has not changed, and the BMC's job vanished or never ran. Look at its log.`,
    );
  }
  for (const each of jobs.keys()) {
    const event = `The firmware of ${each} went from ${before[each]} to ${now[each]}.`;
    context.record(
      same.includes(each)
        ? warning(`The BMC reports the update of ${each} as done, but its version is still ${before[each]}.`)
        : { kind: 'history', severity: 'INFO', event },
    );
  }
  await context.save(memo.set('applied', true));
  return done;
}

export const updateFirmware: StepDefinition = {
  ...outOfBand,
  id: 'firmware.update',
  summary: "Updates the BMC's firmware, then that of the BIOS and network cards in one restart.",
  priority: onRequest,
  args: {
    settings: {
      description: 'A list of {component, url}, each optionally with "checksum", and "wait" in seconds.',
      required: true,
      example: [{ component: 'bios', url: 'https://example.com/bios.bin' }],
    },
  },
  checkArgs: (args) => void askedUpdates(args),
  restarts: true,
  abortable: false,
  async run(context) {
    if (memo.read(context.operation).applied) return finish(context);
    const updates = askedUpdates(context.step.args);
    let { prepared } = memo.read(context.operation);
    if (!prepared) {
      const components = await askComponents(context, updates);
      if (components.kind === 'wait') return components;
      prepared = await memo.once(context, 'prepared', () => prepare(context, updates, components.value));
    }
    const { before, pushed } = prepared;
    const jobs = new Map<string, BmcJob>();
    for (const update of updates) {
      const { component } = update;
      const job = await memo.once(context, `job ${component}`, () =>
        start(context, update, pushed.includes(component)),
      );
      jobs.set(component, job);
      const delivered = await deliver(context, update, job, before);
      if (delivered.kind === 'wait') return delivered;
    }
    const outcome = await takeEffect(context, jobs, before);
    return outcome.kind === 'wait' ? outcome : finish(context);
  },
};
