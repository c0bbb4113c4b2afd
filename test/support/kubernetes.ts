// The manifests in packaging/kubernetes, and a real API server to give them to.
import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { onTestFinished, vi } from 'vitest';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { packagePath } from '../../src/base/package.ts';
import { run } from '../../src/base/spawn.ts';
import { freePort } from './ports.ts';
import { folderForTest } from './service.ts';
import { lacksShared, sharedPath } from './shared.ts';

export const manifests = packagePath('packaging/kubernetes');
export const namespace = 'baremetal-operator-system';
export const operatorPatch = () => parse(readFileSync(join(manifests, 'operator-patch.yaml'), 'utf8'));

/** The example, with the changes that a site would make to it. */
export async function render(components: string[] = [], variables: Record<string, string> = {}): Promise<any[]> {
  const copy = folderForTest();
  cpSync(manifests, copy, { recursive: true });
  const file = join(copy, 'example/kustomization.yaml');
  const site = parse(readFileSync(file, 'utf8'));
  site.components = components.map((name) => `../${name}`);
  const [settings] = site.configMapGenerator;
  settings.literals = [
    ...settings.literals.filter((line: string) => !(line.split('=')[0]! in variables)),
    ...Object.entries(variables).map((pair) => pair.join('=')),
  ];
  writeFileSync(file, stringify(site));
  const { stdout } = await run('kubectl', ['kustomize', join(copy, 'example')]);
  return parseAllDocuments(stdout).map((document) => document.toJS());
}

/** Runs a program until the test ends. */
export function processForTest([program, ...args]: string[], env: NodeJS.ProcessEnv = process.env) {
  const child = spawn(program!, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += chunk));
  const end = async (signal: NodeJS.Signals) => {
    child.kill(signal);
    await closed;
  };
  onTestFinished(() => end('SIGTERM'));
  const until = (isReady: () => boolean) =>
    vi.waitUntil(() => {
      if (child.exitCode !== null) throw new Error(`${program} ended:\n${output}`);
      return isReady();
    }, 300_000);
  return { end, until, log: () => output };
}

export function lacksProgram(name: string) {
  if (!spawnSync(name, ['--help']).error) return false;
  console.warn(`Skipped: these tests need the program ${name}.`);
  return true;
}

export const lacksApiServer = () => lacksShared('kube') || lacksProgram('micromamba');

/** It has Metal³'s resource definitions, and runs no pod. */
export async function apiServerForTest() {
  const [kube, folder] = [sharedPath('kube/kube'), folderForTest()];
  const kubeconfig = join(folder, 'kubeconfig');
  await run(kube, ['install']);
  // It takes the next two ports as well.
  const [port] = [await freePort(), await freePort(), await freePort()];
  await processForTest([kube, 'up', folder, String(port)]).until(() => existsSync(kubeconfig));
  const { clusters, users } = parse(readFileSync(kubeconfig, 'utf8'));
  const dispatcher = new Agent({ connect: { ca: readFileSync(clusters[0].cluster['certificate-authority']) } });
  onTestFinished(() => dispatcher.destroy());

  const ctl = (args: string[], items?: object[]) =>
    run(kube, ['ctl', '--kubeconfig', kubeconfig, '--cache-dir', join(folder, 'cache'), ...args], {
      input: items && JSON.stringify({ apiVersion: 'v1', kind: 'List', items }),
    });
  return {
    kubeconfig,
    ctl,
    /** An unknown or repeated field is an error. */
    apply: (items: object[]) => ctl(['apply', '--validate=strict', '-f', '-'], items),
    /** Cheaper than kubectl, for polls. Yields undefined for 404. */
    async call(method: 'GET' | 'PATCH' | 'DELETE', path: string, body?: object): Promise<any> {
      const answer = await request(clusters[0].cluster.server + path, {
        method,
        dispatcher,
        headers: { authorization: `Bearer ${users[0].user.token}`, 'content-type': 'application/merge-patch+json' },
        body: JSON.stringify(body),
      });
      const text = await answer.body.text();
      if (answer.statusCode === 404) return undefined;
      if (answer.statusCode >= 300) throw new Error(text);
      return JSON.parse(text);
    },
  };
}
