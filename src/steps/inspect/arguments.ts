// The arguments of the inspect steps. Each reader refuses a bad value, so it also serves as the check before a step starts.
import type { JsonObject } from '../../base/json.ts';
import { clip } from '../../base/text.ts';
import type { Hook, HookInput } from '../../inspection/hooks/hook.ts';
import { configuredHooks, resolveHooks } from '../../inspection/hooks/index.ts';
import { checkRulePhase, rulePhases } from '../../inspection/rules/check.ts';
import { asText } from '../../inspection/rules/template.ts';
import { invalid } from '../../model/errors.ts';
import { didYouMean } from '../../model/nearest.ts';
import type { Node } from '../../model/node.ts';
import type { Settings } from '../../model/settings/index.ts';

export const storingArguments = {
  data_handling: {
    description:
      '"replace" (default), or "merge": objects merge at every depth, and new scalars and lists replace old ones.',
  },
  update_properties: { description: "Whether hooks and rules may change the node's properties. Default: true." },
};

export interface Storing {
  merge: boolean;
  updateProperties: boolean;
}

export function readStoring(args: JsonObject): Storing {
  const handling = asText(args.data_handling ?? 'replace');
  if (handling !== 'replace' && handling !== 'merge') {
    const hint = didYouMean(handling, ['replace', 'merge']);
    throw invalid(`data_handling must be "replace" or "merge", not "${clip(handling, 60)}".${hint}`);
  }
  const update = asText(args.update_properties ?? true).toLowerCase();
  if (update !== 'true' && update !== 'false') throw invalid('update_properties must be true or false.');
  return { merge: handling === 'merge', updateProperties: update === 'true' };
}

export const hooksArgument = {
  hooks: { description: "Hooks with commas between them, for this run only. Default: those of the node's interface." },
};

export function readHooks({ hooks }: JsonObject, node: Node, settings: Settings): Hook[] {
  const own: HookInput['source'] = node.inspect_interface === 'agent' ? 'agent' : 'bmc';
  if (hooks == null) return configuredHooks(own, settings);
  const names = [hooks]
    .flat()
    .flatMap((each) => asText(each).split(','))
    .map((name) => name.trim())
    .filter(Boolean);
  if (names.length === 0) throw invalid('hooks names no hook. Give a list such as "memory,cpus", or leave it out.');
  return resolveHooks(names, settings, 'the argument hooks');
}

export const phaseArgument = { phase: { description: `Which rules to run: ${rulePhases.join(', ')}. Default: main.` } };

export function readPhase({ phase }: JsonObject): string {
  checkRulePhase(phase ?? 'main');
  return asText(phase ?? 'main');
}
