// Reads settings from a TOML file, WROUGHT_* variables and --set. A later source wins.
import { existsSync, readFileSync, statSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { parse, TomlError } from 'smol-toml';
import { decodeText } from '../base/decode-text.ts';
import { isObject } from '../base/json.ts';
import { messageOf } from '../base/text.ts';
import { didYouMean } from '../model/nearest.ts';
import { defaultSettings, type SettingName, type Settings, settingTable } from '../model/settings/index.ts';

type Entry = { name: string; value: unknown; source: string };

const names = Object.keys(settingTable);
const largestFile = 1024 * 1024;
const variableOf = (name: string): string => `WROUGHT_${name.replace('.', '_').toUpperCase()}`;

function adviceFor(line = ''): string {
  if (line.startsWith('```')) return 'Remove the lines of ``` that were copied with it';
  if (/[\u00a0\u2018\u2019\u201c\u201d]/.test(line))
    return 'It has a no-break space or a curly quote. Type the line again';
  return 'In TOML, text needs quotes, and true and false are lower case';
}

function fromFile(path: string): Entry[] {
  let document: Record<string, unknown>;
  let text = '';
  try {
    if (statSync(path).size > largestFile) throw new Error('it is larger than 1 MiB');
    text = decodeText(readFileSync(path));
    document = parse(text);
  } catch (error) {
    // The parser's own message quotes the line, which may hold a password.
    const reason =
      error instanceof TomlError
        ? `line ${error.line}, column ${error.column}: ${error.message.split('\n')[0]}. ${adviceFor(text.split('\n')[error.line - 1])}`
        : messageOf(error);
    throw new Error(`The settings file ${path} can't be read: ${reason}.`);
  }
  return Object.entries(document).flatMap(([section, content]) =>
    isObject(content) && !(content instanceof Date)
      ? Object.entries(content).map(([key, value]) => ({ name: `${section}.${key}`, value, source: path }))
      : [{ name: section, value: content, source: path }],
  );
}

/**
 * Other programs and our clients use WROUGHT_* too, so an unknown variable is refused only if it starts with a section.
 */
function fromEnvironment(environment: NodeJS.ProcessEnv): Entry[] {
  const byVariable = new Map(names.map((name) => [variableOf(name), name]));
  const sections = names
    .filter((name) => name.includes('.'))
    .map((name) => variableOf(name.slice(0, name.indexOf('.') + 1)));
  return Object.entries(environment).flatMap(([variable, value]) => {
    const name = byVariable.get(variable.replaceAll('__', '_'));
    if (name) return [{ name, value, source: variable }];
    if (!sections.some((section) => variable.startsWith(section))) return [];
    throw new Error(`The variable ${variable} names no setting.${didYouMean(variable, [...byVariable.keys()])}`);
  });
}

function fromFlag(flag: string): Entry {
  const [, name, value] = /^([^=]+)=(.*)$/s.exec(flag) ?? [];
  if (!name) throw new Error('--set takes section.key=value, such as --set conductor.automated_clean=false.');
  return { name, value, source: '--set' };
}

/** As in oslo.policy, the policy's files lie beside the settings file, and count even when no setting names them. */
function withPolicyPaths(settings: Settings, config: string | undefined): Settings {
  if (!config || !settings.auth_strategy.includes('keystone')) return settings;
  const beside = (name: string): string => resolve(dirname(config), name);
  const { 'oslo_policy.policy_file': file, 'oslo_policy.policy_dirs': folders } = settings;
  return {
    ...settings,
    'oslo_policy.policy_file': file
      ? beside(file)
      : (['policy.yaml', 'policy.json'].map(beside).find(existsSync) ?? null),
    'oslo_policy.policy_dirs': folders.length > 0 ? folders.map(beside) : [beside('policy.d')].filter(existsSync),
  };
}

export function loadSettings(
  sources: { config?: string; set?: readonly string[] },
  environment = process.env,
): Settings {
  const entries = [
    ...(sources.config ? fromFile(sources.config) : []),
    ...fromEnvironment(environment),
    ...(sources.set ?? []).map(fromFlag),
  ];
  const settings: Record<string, unknown> = { ...defaultSettings };
  for (const { name: given, value, source } of entries) {
    const name = given
      .trim()
      .toLowerCase()
      .replace(/^default\./, '');
    if (!names.includes(name))
      throw new Error(`There is no setting "${given}" (from ${source}).${didYouMean(name, names)}`);
    try {
      settings[name] = settingTable[name as SettingName].parse(value);
    } catch (error) {
      throw new Error(`The setting ${name} (from ${source}) ${messageOf(error)}.`);
    }
  }
  return withPolicyPaths(settings as Settings, sources.config);
}
