// The update service: the BMC fetches a firmware image, or is sent one.
import { randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import type { JsonObject } from '../../base/json.ts';
import { allowedValues, memberPaths, unlessMissing } from './collection.ts';
import { isRefusal, RedfishError } from './errors.ts';
import { iloProgressOf } from './jobs.ts';
import { actionOf, lastSegment, linkAt, pathKey, type Resource, textAt, textsAt } from './resource.ts';
import { type Machine, managersOf } from './system.ts';
import type { Upload } from './transport.ts';
import { ifNamed, type RedfishWay, write } from './write.ts';

export interface ImageFile {
  path: string;
  name: string;
  size: number;
}

const longestUploadMs = 30 * 60_000;

interface UpdateService {
  resource: Resource;
  simpleUpdate: JsonObject;
  /** The paths that take an image's URL, an image in a form, and a bare image. */
  url?: string;
  form?: string;
  plain?: string;
}

export async function updateServiceOf({ client, root }: Machine): Promise<UpdateService | undefined> {
  const path = linkAt(root, 'UpdateService');
  const resource = path === undefined ? undefined : await unlessMissing(client.get(path));
  if (!resource || resource.body.ServiceEnabled === false) return undefined;
  const simpleUpdate = actionOf(resource, '#UpdateService.SimpleUpdate');
  return {
    resource,
    simpleUpdate,
    url: textAt(simpleUpdate, 'target'),
    form: textAt(resource.body, 'MultipartHttpPushUri'),
    plain: textAt(resource.body, 'HttpPushUri'),
  };
}

/**
 * The values of `Targets` to try, best first. An image identifies its own component, so a target is named only if the
 * BMC lists or demands one, or manages several servers. `listed` is empty if the BMC does not say which it takes.
 */
async function targetsOf(machine: Machine, component: string, listed: string[]): Promise<JsonObject[]> {
  const { client, root, system, quirks } = machine;
  const name = component.replace(/^nic:/, '').toLowerCase();
  const own =
    component === 'bmc'
      ? (await managersOf(machine)).map(({ path }) => path)
      : component === 'bios'
        ? [linkAt(system.body, 'Bios') ?? [], system.path].flat()
        : [];
  const isShared = component === 'bios' && (await memberPaths(client, linkAt(root, 'Systems'))).length > 1;
  const fitting = [
    ...listed.filter((path) => own.map(pathKey).includes(pathKey(path))),
    // With several servers, a name alone doesn't say whose BIOS it is.
    ...(isShared
      ? []
      : listed.filter((path) => lastSegment(path).toLowerCase() === name && !/Managers|Systems/.test(path))),
  ];
  const named = (paths: string[]): JsonObject[] => paths.map((path) => ({ Targets: [path] }));
  if (fitting.length > 0) return named(fitting);
  if (isShared) return named(quirks.namesUpdateTargets ? own : own.toReversed());
  if (listed.length > 0) return [{}];
  return quirks.namesUpdateTargets ? [...named(own), {}] : [{}, ...named(own)];
}

const lacks = ({ client }: Machine, what: string): RedfishError =>
  new RedfishError('unsupported', `The BMC at ${client.origin} cannot ${what}.`);

/** Sends the update with each set of parameters in turn, for as long as the BMC refuses the last one by name. */
async function update(
  machine: Machine,
  { resource }: UpdateService,
  component: string,
  name: string,
  parameters: JsonObject[],
  send: (parameters: JsonObject) => ReturnType<RedfishWay['send']>,
): Promise<string | null> {
  const ways = parameters.map((each, index) => ({
    name: `${name}${each.Targets ? ` for ${textsAt(each, 'Targets').join()}` : ''}`,
    send: () => send(each),
    fits: index === 0 ? undefined : ifNamed(/Targets/),
  }));
  const { job } = await write(machine, { what: `update the firmware of ${component}`, ways, leavesJob: true });
  return job ?? (iloProgressOf(resource.body) ? resource.path : null);
}

export async function updateFromUrl(machine: Machine, component: string, url: string): Promise<string | null> {
  const { client } = machine;
  const service = await updateServiceOf(machine);
  const target = service?.url;
  if (!target) throw lacks(machine, 'fetch a firmware image');
  const targets = await targetsOf(machine, component, await allowedValues(client, service.simpleUpdate, 'Targets'));
  return update(machine, service, component, 'SimpleUpdate', targets, (parameters) => {
    const body = { ImageURI: url, ...parameters };
    return client.post(service.resource, target, body).catch((error: unknown) => {
      if (!isRefusal(error, 400) || !error.mentions(/TransferProtocol/)) throw error;
      return client.post(service.resource, target, { ...body, TransferProtocol: url.split(':', 1)[0]?.toUpperCase() });
    });
  });
}

function framed(file: ImageFile, type: string, head = '', tail = ''): Upload {
  return {
    type,
    length: Buffer.byteLength(head + tail) + file.size,
    async *chunks() {
      yield Buffer.from(head);
      yield* createReadStream(file.path) as AsyncIterable<Buffer>;
      yield Buffer.from(tail);
    },
  };
}

function asForm(file: ImageFile, parameters: JsonObject): Upload {
  const boundary = randomUUID();
  const part = (names: string, type: string): string =>
    `--${boundary}\r\nContent-Disposition: form-data; ${names}\r\nContent-Type: ${type}\r\n\r\n`;
  const head =
    `${part('name="UpdateParameters"', 'application/json')}${JSON.stringify(parameters)}\r\n` +
    part(`name="UpdateFile"; filename="${file.name.replace(/[^\w.-]/g, '_')}"`, 'application/octet-stream');
  return framed(file, `multipart/form-data; boundary=${boundary}`, head, `\r\n--${boundary}--\r\n`);
}

export async function updateFromFile(machine: Machine, component: string, file: ImageFile): Promise<string | null> {
  const { client, quirks } = machine;
  const service = await updateServiceOf(machine);
  const path = service?.form ?? service?.plain;
  if (!service || !path) throw lacks(machine, 'be sent a firmware image');
  const push = (upload: Upload) =>
    client.send({ method: 'POST', path, upload, timeoutMs: longestUploadMs }, service.resource.path);
  if (!service.form)
    return update(machine, service, component, 'push', [{}], () => push(framed(file, 'application/octet-stream')));
  // The list of targets belongs to SimpleUpdate, so for a form it is only the second choice.
  const listed = await allowedValues(client, service.simpleUpdate, 'Targets');
  const targets = [
    ...(await targetsOf(machine, component, [])),
    ...(listed.length > 0 ? await targetsOf(machine, component, listed) : []),
  ];
  return update(machine, service, component, 'push of a form', targets, (parameters) =>
    push(asForm(file, { ...parameters, ...quirks.updateForm?.[component] })),
  );
}
