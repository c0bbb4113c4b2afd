// Does for the manifests what a kubelet and cert-manager would: issues their certificates, lays out their volumes, and
// runs their commands. A container's paths are moved into a folder, and its address is one of loopback's.
import { randomInt } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { hashSync } from 'bcryptjs';
import { Agent, request } from 'undici';
import { expect, onTestFailed, onTestFinished } from 'vitest';
import { packagePath } from '../../src/base/package.ts';
import { programPath, run } from '../../src/base/spawn.ts';
import { openBaseCd } from '../../src/ramdisk/cd.ts';
import { operatorPatch, processForTest, render } from './kubernetes.ts';
import { executable, folderForTest } from './service.ts';

type Secrets = Record<string, Record<string, string>>;

export const containerfile = readFileSync(packagePath('Containerfile'), 'utf8');
const loopbackAddress = () => `127.${randomInt(1, 255)}.${randomInt(256)}.${randomInt(1, 255)}`;

/** The Secret for a Certificate. `address` stands in for the cluster's DNS, for a client that can't be told a name. */
async function issue({ spec }: any, authority: Record<string, string> | undefined, address: string) {
  const cwd = folderForTest();
  const purposes = { 'server auth': 'serverAuth', 'client auth': 'clientAuth' } as Record<string, string>;
  const extensions = Object.entries({
    basicConstraints: [`CA:${Boolean(spec.isCA)}`],
    subjectAltName: spec.dnsNames && [...spec.dnsNames.map((name: string) => `DNS:${name}`), `IP:${address}`],
    extendedKeyUsage: spec.usages?.flatMap((usage: string) => purposes[usage] ?? []),
  }).flatMap(([name, values]) => (values ? ['-addext', `${name}=${values.join()}`] : []));
  if (authority) writeFileSync(join(cwd, 'ca'), authority['tls.crt']! + authority['tls.key']);
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:prime256v1', '-nodes', '-keyout', 'key'];
  const names = ['-subj', `/CN=${spec.commonName}`, ...extensions, ...(authority ? ['-CA', 'ca'] : [])];
  const { stdout } = await run('openssl', ['req', '-x509', ...key, ...names], { cwd });
  return {
    'tls.crt': stdout,
    'tls.key': readFileSync(join(cwd, 'key'), 'utf8'),
    'ca.crt': authority?.['tls.crt'] ?? stdout,
  };
}

/** As in a pod, each file is a link through `..data`, and a change swaps only that link. */
function mountSecrets(root: string, { containers: [container], volumes }: any, secrets: Secrets) {
  for (const { name, mountPath } of container.volumeMounts) {
    const [folder, { secret }] = [join(root, mountPath), volumes.find((volume: any) => volume.name === name)];
    mkdirSync(folder, { recursive: true });
    if (!secret || (secret.optional && !secrets[secret.secretName])) continue;
    const data = secrets[secret.secretName]!;
    const version = mkdtempSync(join(folder, '..version'));
    const items = secret.items ?? Object.keys(data).map((key) => ({ key, path: key }));
    for (const { key, path } of items) writeFileSync(join(version, path), data[key]!, { mode: secret.defaultMode });
    symlinkSync(version, join(folder, '..next'));
    renameSync(join(folder, '..next'), join(folder, '..data'));
    for (const { path } of items)
      if (!existsSync(join(folder, path))) symlinkSync(join('..data', path), join(folder, path));
  }
}

export async function podForTest(components: string[] = [], variables: Record<string, string> = {}) {
  const address = loopbackAddress();
  const objects = await render(components, { PROVISIONING_IP: loopbackAddress(), ...variables });
  const find = (kind: string, name?: string) =>
    objects.find((each) => each.kind === kind && (!name || each.metadata.name === name));
  const { spec } = find('Deployment').spec.template;
  const [container] = spec.containers;
  const [root, operatorRoot] = [folderForTest(), folderForTest()];
  const moved = (text: string) => text.replace(/(?<=^|=)\/(?=(etc|opt|var\/lib)\/wrought\b)/, `${root}/`);

  const [username, password] = ['ironic', 'operator-password'];
  const secrets: Secrets = {
    'ironic-credentials': { username, password },
    'ironic-htpasswd': { htpasswd: `${username}:${hashSync(password, 4)}\n` },
  };
  async function renew(certificates = objects.filter((each) => each.kind === 'Certificate' && !each.spec.isCA)) {
    for (const certificate of certificates) {
      const { ca } = find('Issuer', certificate.spec.issuerRef.name).spec;
      secrets[certificate.spec.secretName] = await issue(certificate, ca && secrets[ca.secretName], address);
    }
    mountSecrets(root, spec, secrets);
    mountSecrets(operatorRoot, operatorPatch().spec.template.spec, secrets);
  }
  await renew(objects.filter((each) => each.kind === 'Certificate').sort((one) => (one.spec.isCA ? -1 : 1)));

  const env: Record<string, string> = Object.fromEntries([
    ...[...containerfile.matchAll(/^ENV (\w+)=(\S+)/gm)].map(([, name, value]) => [name, value]),
    ...container.envFrom.flatMap(({ configMapRef }: any) => Object.entries(find('ConfigMap', configMapRef.name).data)),
  ]);
  const expand = (text: string) => text.replace(/\$\((\w+)\)/g, (whole, name) => env[name] ?? whole);
  for (const { name, value, valueFrom: { fieldRef, configMapKeyRef: key } = {} as any } of container.env) {
    if (key) env[name] = find('ConfigMap', key.name).data[key.key];
    else env[name] = fieldRef?.fieldPath === 'status.podIP' ? address : expand(value);
  }
  for (const name of Object.keys(env)) env[name] = moved(env[name]!);

  const bin = join(root, 'bin');
  const image = {
    'bin/wrought': `#!/bin/sh\nexec '${process.execPath}' '${executable}' "$@"\n`,
    // Without a parent between, a signal reaches the service itself.
    'bin/tini': '#!/bin/sh\nshift\nexec "$@"\n',
    'opt/wrought/ramdisk/agent.iso': (await openBaseCd(root)).source,
    'opt/wrought/ramdisk/agent.kernel': 'kernel',
    'opt/wrought/ramdisk/agent.initramfs': 'initramfs',
  };
  for (const [path, content] of Object.entries(image)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), content, { mode: 0o755 });
  }
  const entrypoint = JSON.parse(/^ENTRYPOINT (.*)/m.exec(containerfile)![1]!);
  const commandOf = ({ command = entrypoint, args }: any): string[] => [...command, ...args].map(expand).map(moved);

  let running: ReturnType<typeof processForTest> | undefined;
  onTestFailed(() => console.error(`The end of the service's log:\n${running?.log().slice(-5000)}`));
  return {
    objects,
    spec,
    address,
    env,
    secrets,
    root,
    bin,
    /** The files that the operator's pod would have. */
    operatorRoot,
    /** Issues the certificates of the service and the operator again, with new keys. */
    renew: () => renew(),
    log: () => running!.log(),
    /** `runtime` is a command that runs the container's. */
    async start(runtime: string[] = []) {
      for (const init of spec.initContainers) {
        const [program, ...args] = [...runtime, ...commandOf(init)];
        await run(program!, args);
      }
      const started = processForTest([...runtime, ...commandOf(container)], {
        ...env,
        PATH: `${bin}:${programPath}`,
        TMPDIR: join(root, 'tmp'),
      });
      running = started;
      await started.until(() => started.log().includes('listening on'));
    },
    kill: () => running!.end('SIGKILL'),
  };
}

type Pod = Awaited<ReturnType<typeof podForTest>>;

/** One call on a new connection, with only what the patch gives the operator, from the places where it looks. */
export async function asOperator(
  pod: Pod,
  path: string,
  change: { method?: string; body?: object; password?: string; tls?: object } = {},
) {
  const [{ env }] = operatorPatch().spec.template.spec.containers;
  const variable = (name: string) => env.find((each: any) => each.name === name).value;
  const file = (name: string) =>
    existsSync(pod.operatorRoot + name) ? readFileSync(pod.operatorRoot + name, 'utf8') : undefined;
  const url = new URL(path, variable('IRONIC_ENDPOINT'));
  const { metadata, spec } = pod.objects.find(({ kind }) => kind === 'Service');
  expect(url.host).toBe(`${metadata.name}.${metadata.namespace}.svc:${spec.ports[0].port}`);

  const dispatcher = new Agent({
    connect: {
      lookup: (_name: string, _options: object, found: any) => found(null, [{ address: pod.address, family: 4 }]),
      ca: file(variable('IRONIC_CACERT_FILE')),
      cert: file('/opt/metal3/certs/client/tls.crt'),
      key: file('/opt/metal3/certs/client/tls.key'),
      ...change.tls,
    },
  });
  onTestFinished(() => dispatcher.destroy());
  const password = change.password ?? file('/opt/metal3/auth/ironic/password');
  const { statusCode, body } = await request(url, {
    dispatcher,
    method: change.method ?? 'GET',
    body: JSON.stringify(change.body),
    headers: {
      authorization: `Basic ${btoa(`${file('/opt/metal3/auth/ironic/username')}:${password}`)}`,
      'content-type': 'application/json',
      'x-openstack-ironic-api-version': '1.110',
    },
  });
  return { status: statusCode, body: JSON.parse((await body.text()) || 'null') };
}
