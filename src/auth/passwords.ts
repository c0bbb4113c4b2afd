// The htpasswd file. Edits take effect within a second, and a right password is checked by bcrypt only once.
import { createHash, createHmac, randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { realInterval } from '../base/clock.ts';
import { decodeText } from '../base/decode-text.ts';
import type { Logger } from '../base/log.ts';
import { messageOf } from '../base/text.ts';
import type { Credential } from '../model/caller.ts';
import { startBcrypt } from './bcrypt.ts';

export interface PasswordFile {
  refresh(): Promise<void>;
  /** Identifies the user's current line in the file. */
  credentialOf(user: string): Credential | undefined;
  holds(credential: Credential): boolean;
  /** The verdict, if this pair has been accepted before or is being checked now. */
  recall(user: string, password: string): Promise<boolean> | undefined;
  check(user: string, password: string): Promise<boolean>;
  close(): Promise<void>;
}

const bcryptHash = /^\$2[aby]\$(0[4-9]|1[0-7])\$[./A-Za-z0-9]{53}$/;
const refreshMs = 1000;
// bcrypt reads only 72 bytes, so a password that long has unlimited accepted variants.
const maxRemembered = 10_000;

function parseHtpasswd(text: string): { hashes: Map<string, string>; problems: string[] } {
  const hashes = new Map<string, string>();
  const problems: string[] = [];
  for (const [index, line] of text.split('\n').entries()) {
    if (/^\s*(#|$)/.test(line)) continue;
    const [user = '', hash = ''] = line.trim().split(':');
    if (!user || !bcryptHash.test(hash))
      problems.push(`line ${index + 1} is not USER:HASH with a bcrypt hash; write it with \`htpasswd -B\``);
    else if (!hashes.has(user)) hashes.set(user, hash);
  }
  return { hashes, problems };
}

export async function openPasswordFile(path: string | null, log: Logger): Promise<PasswordFile> {
  if (path === null)
    throw new Error(
      'auth_strategy=http_basic needs http_basic_auth_user_file. Make one with `htpasswd -B -c FILE USER`.',
    );
  const verdicts = new Map<string, Promise<boolean>>();
  const salt = randomBytes(32);
  const keyOf = (user: string, password: string): string =>
    createHmac('sha256', salt).update(`${user}:${password}`).digest('base64');
  let content: string | undefined;
  let hashes = new Map<string, string>();
  let credentials = new Map<string, Credential>();

  /** Reloads the file and returns any new problems. If it cannot be read, nobody can sign in. */
  const load = async (): Promise<string[]> => {
    const unreadable: string[] = [];
    const text = await readFile(path, { signal: AbortSignal.timeout(10_000) })
      .then((bytes) => decodeText(bytes, { onlyAsciiMatters: true }))
      .catch((error) => {
        unreadable.push(messageOf(error));
        return '';
      });
    if (text === content) return [];
    const parsed = parseHtpasswd(text);
    content = text;
    hashes = parsed.hashes;
    credentials = new Map(
      [...hashes].map(([user, hash]) => [
        user,
        `password:${createHash('sha256').update(`${user}:${hash}`).digest('hex')}`,
      ]),
    );
    verdicts.clear();
    return [...unreadable, ...parsed.problems];
  };

  const [problem] = await load();
  if (problem || hashes.size === 0)
    throw new Error(`http_basic_auth_user_file ${path}: ${problem ?? 'it has no user'}.`);
  const bcrypt = startBcrypt();
  let loaded = Promise.resolve();
  let loadedAt = performance.now();

  async function compare(user: string, password: string): Promise<boolean> {
    const hash = hashes.get(user);
    // Check an unknown name against some hash too, so that timing doesn't reveal which names exist.
    const [standIn] = hashes.values();
    return standIn !== undefined && (await bcrypt.compare(password, hash ?? standIn)) && hash !== undefined;
  }

  function refresh(): Promise<void> {
    if (performance.now() - loadedAt >= refreshMs) {
      loadedAt = performance.now();
      loaded = loaded.then(load).then((problems) => {
        if (problems.length > 0) log.error({ path, problems }, 'The htpasswd file is faulty');
      });
    }
    return loaded;
  }
  // `holds` answers from memory, which must be fresh even when nobody signs in.
  const timer = realInterval(() => void refresh(), refreshMs / 4).unref();

  return {
    refresh,
    credentialOf: (user) => credentials.get(user),
    holds: (credential) => [...credentials.values()].includes(credential),
    recall: (user, password) => verdicts.get(keyOf(user, password)),
    check(user, password) {
      const key = keyOf(user, password);
      const verdict = compare(user, password);
      const forget = (): boolean => verdicts.delete(key);
      if (verdicts.size >= maxRemembered) verdicts.clear();
      verdicts.set(key, verdict);
      verdict.then((right) => right || forget(), forget);
      return verdict;
    },
    close() {
      clearInterval(timer);
      return bcrypt.close();
    },
  };
}
