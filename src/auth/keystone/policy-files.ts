// Reads policy.yaml and the files of policy.d, and again when they change.
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { realInterval } from '../../base/clock.ts';
import { decodeText } from '../../base/decode-text.ts';
import type { Logger } from '../../base/log.ts';
import { messageOf } from '../../base/text.ts';
import type { Settings } from '../../model/settings/index.ts';
import { compilePolicy, type SitePolicy } from './site-policy.ts';

const rereadMs = 2000;

function textOf(file: string): string {
  if (statSync(file).size > 1024 * 1024) throw new Error(`${file} is larger than 1 MiB`);
  return decodeText(readFileSync(file));
}

/** A later file wins. */
function readFiles({ 'oslo_policy.policy_file': main, 'oslo_policy.policy_dirs': folders }: Settings): string[][] {
  const filesIn = (folder: string): string[] =>
    readdirSync(folder)
      .filter((name) => !name.startsWith('.'))
      .sort()
      .map((name) => join(folder, name))
      .filter((file) => statSync(file).isFile());
  try {
    return [...(main ? [main] : []), ...folders.flatMap(filesIn)].map((file) => [file, textOf(file)]);
  } catch (error) {
    throw new Error(`The policy of [oslo_policy] can't be read: ${messageOf(error)}.`);
  }
}

function compile(files: string[][], parse: (text: string) => unknown): SitePolicy {
  const written = new Map<string, { text: string; file: string }>();
  for (const [file = '', content = ''] of files) {
    let rules: unknown;
    try {
      rules = parse(content) ?? {};
    } catch (error) {
      throw new Error(`${file} is neither YAML nor JSON: ${messageOf(error).split(/:?\n/)[0]}.`);
    }
    if (typeof rules !== 'object' || Array.isArray(rules))
      throw new Error(`${file} must have lines of "NAME": "RULE".`);
    for (const [name, text] of Object.entries(rules as object)) {
      if (typeof text !== 'string') throw new Error(`The rule "${name}" in ${file} must be text, in quotes.`);
      written.set(name, { text, file });
    }
  }
  return compilePolicy(written);
}

/** Calls `use` with the policy now, and after each change. Throws if the first reading fails. Returns how to stop. */
export async function followPolicy(
  settings: Settings,
  log: Logger,
  use: (policy: SitePolicy) => void,
): Promise<() => void> {
  if (!settings['oslo_policy.policy_file'] && settings['oslo_policy.policy_dirs'].length === 0) {
    use(compilePolicy(new Map()));
    return () => {};
  }
  const yaml = await import('yaml');
  let seen: string | undefined;
  function reread(): void {
    const files = readFiles(settings);
    if (JSON.stringify(files) === seen) return;
    use(compile(files, (text) => yaml.parse(text)));
    if (seen !== undefined) log.info({}, 'The policy has changed');
    seen = JSON.stringify(files);
  }
  reread();
  let complaint: string | undefined;
  const timer = realInterval(() => {
    try {
      reread();
      complaint = undefined;
    } catch (error) {
      if (complaint !== messageOf(error)) log.error({}, `${messageOf(error)} The earlier policy stays in force.`);
      complaint = messageOf(error);
    }
  }, rereadMs).unref();
  return () => clearInterval(timer);
}
