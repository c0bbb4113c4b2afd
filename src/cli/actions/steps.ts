// Steps as a command line names them.
import { isObject, type Json, type JsonObject, parseJson } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import type { StepRequest } from '../../model/resources.ts';
import { refused } from '../kit/exit.ts';
import { readYamlFile } from '../kit/files.ts';

export interface StepFlags {
  step?: string[];
  steps?: string;
}

function valueOf(text: string): Json {
  const value = parseJson(text);
  // Keep it as text if a number would lose digits, as with the version 1.10 or a long serial number.
  return value === undefined || (typeof value === 'number' && String(value) !== text) ? text : value;
}

/** A value is JSON if it can be, and text otherwise. No message quotes one, as it may be a secret. */
export function pairsOf(texts: readonly string[], flag: string): JsonObject {
  return Object.fromEntries(
    texts.map((text) => {
      const [, key, value = ''] = /^\s*([\w.-]+)=(.*)$/s.exec(text) ?? [];
      if (!key) throw refused(`${flag} takes KEY=VALUE.`);
      return [key, valueOf(value)];
    }),
  );
}

function stepOf(text: string): StepRequest {
  const [id = '', rest] = text.split(/:(.*)/s);
  const [, owner, step] = /^([a-z]+)\.(\w+)$/.exec(id.trim()) ?? [];
  if (!owner || !step)
    throw refused(
      `--step ${clip(id, 60)} must look like deploy.erase_devices or deploy.wait:seconds=5. See: wrought get steps`,
    );
  const { priority, ...args } = pairsOf(rest?.split(/,(?=\s*\w+=)/) ?? [], `--step ${id}:`);
  return { interface: owner, step, args, priority: priority as number | undefined };
}

/** The service checks each step; this only finds the list. */
export async function stepsFromFlags({ step, steps: file }: StepFlags): Promise<StepRequest[] | undefined> {
  if (file === undefined) return step?.map(stepOf);
  if (step) throw refused('Give either --step or --steps.');
  const content = await readYamlFile(file);
  const list = isObject(content) ? content.steps : content;
  if (!Array.isArray(list) || !list.every(isObject))
    throw refused(`${file} must hold a list of steps, each with "interface", "step" and perhaps "args".`);
  const ordered = list.toSorted((a, b) => Number(a.order ?? 0) - Number(b.order ?? 0));
  return ordered.map(({ order: _order, ...each }) => each as StepRequest);
}
