// The shell scripts only pass on the words typed so far. The completions come from the commands' definitions.
import { Argument, type Command, type Option } from 'commander';
import type { Client } from '../client/index.ts';
import { provisionStates } from '../model/states.ts';
import { kinds } from './get.ts';
import { type ClientFlags, connect } from './kit/connect.ts';
import { print } from './kit/output.ts';
import { listers } from './views/lists.ts';

const scripts = {
  bash: `_wrought() {
  local words
  read -ra words <<<"\${COMP_LINE:0:COMP_POINT}."
  words[\${#words[@]}-1]=\${words[\${#words[@]}-1]%.}
  mapfile -t COMPREPLY < <(wrought __complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _wrought wrought`,
  zsh: `#compdef wrought
_wrought() {
  local -a found
  found=(\${(f)"$(wrought __complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
compdef _wrought wrought`,
  fish: `function __wrought
  set -l current (commandline -ct)
  wrought __complete -- (commandline -opc)[2..] "$current" 2>/dev/null
  or __fish_complete_path "$current"
end
complete -c wrought -f -a '(__wrought)'`,
};

const patienceMs = 5000;

type Source = readonly string[] | ((client: Client) => Promise<string[]>);

const listed = (kind: string): Source =>
  Object.hasOwn(listers, kind)
    ? async (client) => (await listers[kind as keyof typeof listers](client, [], {})).names
    : [];

function valuesOf(option: Option): Source {
  if (option.long === '--until') return provisionStates.map((state) => state.replaceAll(' ', '-'));
  return (
    option.argChoices ??
    listed({ '--runbook': 'runbooks', '--step': 'steps', '--action': 'actions' }[option.long ?? ''] ?? '')
  );
}

function argumentsOf(command: Command, given: readonly string[]): Source {
  const all = command.registeredArguments;
  const argument = all[given.length] ?? (all.at(-1)?.variadic ? all.at(-1) : undefined);
  const name = argument?.name().toUpperCase();
  if (command.name() !== 'get')
    return argument?.argChoices ?? listed(name === 'NODE' ? 'nodes' : name === 'ACTION' ? 'actions' : '');
  const [kind] = given;
  return kind === undefined
    ? kinds
    : listed(/^(step|operation|port|volume)/.test(kind) ? 'nodes' : kind.replace(/s?$/, 's'));
}

function sourceFor(
  program: Command,
  before: readonly string[],
  current: string,
  flags: Record<string, string>,
): Source {
  let [command, awaiting]: [Command, Option | undefined] = [program, undefined];
  const given: string[] = [];
  for (const word of before) {
    const child = given.length === 0 && command.commands.find((each) => each.name() === word);
    if (awaiting) [flags[awaiting.attributeName()], awaiting] = [word, undefined];
    else if (word.startsWith('-'))
      awaiting = command.options.find((each) => each.required && [each.long, each.short].includes(word));
    else if (child) command = child;
    else given.push(word);
  }
  const help = command.createHelp();
  if (awaiting) return valuesOf(awaiting);
  if (current.startsWith('-')) return help.visibleOptions(command).flatMap((option) => option.long ?? []);
  return command.commands.length > 0
    ? help.visibleCommands(command).map((each) => each.name())
    : argumentsOf(command, given);
}

async function complete(program: Command, words: string[]): Promise<void> {
  setTimeout(() => process.exit(1), patienceMs).unref();
  const current = words.at(-1) ?? '';
  const flags: Record<string, string> = {};
  const source = sourceFor(program, words.slice(0, -1), current, flags);
  const all = typeof source === 'function' ? await source(await connect(flags as ClientFlags)) : source;
  // Offer only plain words: the shell inserts a completion without quoting it.
  const found = all.filter((word) => word.startsWith(current) && /^[\w.~-]+$/.test(word));
  if (found.length > 0) print(found.join('\n'));
  else process.exitCode = 1;
}

export function addCompletionCommand(program: Command): void {
  program
    .command('completion')
    .description('print a script for your shell, as in: source <(wrought completion bash)')
    .addArgument(new Argument('<SHELL>').choices(Object.keys(scripts)))
    .action((shell: keyof typeof scripts) => print(scripts[shell]));
  program.command('__complete [WORD...]', { hidden: true }).action((words: string[]) => complete(program, words));
}
