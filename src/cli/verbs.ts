// The commands that act on nodes. Each starts one bulk action.
import { Argument, type Command } from 'commander';
import type { ActionVerb } from '../model/action.ts';
import type { ActionFlags } from './actions/run.ts';
import { deleteHosts, namesHosts } from './hosts.ts';
import { type ClientFlags, connect, withClientFlags } from './kit/connect.ts';
import { refused } from './kit/exit.ts';
import { parseCount, repeated, withoutKind, withSelector, withSteps } from './kit/flags.ts';
import { print, printJson, printTable } from './kit/output.ts';

const run = async (verb: ActionVerb, names: string[], flags: ActionFlags): Promise<void> =>
  (await import('./actions/run.ts')).runAction(verb, names, flags);

function withActionFlags(command: Command): Command {
  return withSelector(command.argument('[NODE...]', 'names, UUIDs or patterns such as "web-*"'))
    .option('--dry-run', 'show the plan, check the BMCs and the image, and change nothing')
    .option('-y, --yes', "go ahead where a tenant's data is destroyed, or left for the next one")
    .option('--concurrency <N>', 'how many nodes at once (default: 50)', parseCount)
    .option('--max-failures <N>', 'begin no further node after so many have failed', parseCount)
    .option('--no-wait', "print the action's UUID, and leave")
    .option('--timeout <SECONDS>', 'stop waiting after so long; the action goes on', parseCount);
}

function withImage(command: Command): Command {
  return withSteps(command)
    .option(
      '--image <URL>',
      "an http, https, oci or file address, or an image in Glance (default: the node's instance_info)",
    )
    .option('--checksum <SUM>', "the image's SHA-256 or SHA-512, or the address of a file of checksums")
    .option('--ssh-key <FILE>', "a public key for the image's default user; can be repeated", repeated)
    .option('--user-data <FILE>', 'for cloud-init')
    .option('--network-data <FILE>', "in the form of OpenStack's network_data.json")
    .option('--config-drive <FILE|URL>', 'a config drive that is built already')
    .option('--info <KEY=VALUE>', 'a field of instance_info, such as root_gb=20; can be repeated', repeated);
}

const withAllocation = (command: Command): Command =>
  withImage(command)
    .option('--resource-class <CLASS>', 'allocate free nodes of this class, all or none')
    .option('--count <N>', 'how many (default: 1)', parseCount)
    .option('--trait <TRAIT>', 'a trait that they must have; can be repeated', repeated);

const withRunbook = (command: Command): Command =>
  withSteps(command)
    .option('--runbook <NAME>', 'saved steps, instead of --step')
    .option('--disable-ramdisk', 'never boot the agent');

const withPassword = (command: Command): Command =>
  command.requiredOption('--password-file <FILE>', 'the password of the user "rescue"; - is the standard input');

const verbs: [verb: ActionVerb, description: string, more?: (command: Command) => Command][] = [
  ['manage', "verify nodes' BMCs, or take available nodes out of service"],
  ['inspect', "read nodes' hardware"],
  ['provide', 'clean nodes, which erases their disks, and make them available'],
  ['deploy', 'write an image to available nodes, and boot it', withAllocation],
  ['rebuild', 'write an image to active nodes again', withImage],
  ['undeploy', "end nodes' tenancies, and erase their disks"],
  ['clean', 'run steps on nodes that have no tenant', withRunbook],
  ['service', 'run steps on active nodes', withRunbook],
  ['rescue', 'boot active nodes into the rescue system', withPassword],
  ['unrescue', "boot rescued nodes into their tenants' systems"],
  ['adopt', 'take over machines that are running already'],
  ['abort', 'stop what nodes are doing, or undo a rebuild that failed before it wrote'],
  ['unhold', 'let nodes go on from a hold step'],
  ['retry', 'do again what failed on nodes'],
];

async function remove(names: string[], flags: ActionFlags & { keepNode?: boolean }): Promise<void> {
  if (namesHosts(names[0]) && (names.length > 1 || flags.selector !== undefined))
    return deleteHosts(names.slice(1), flags);
  if (flags.keepNode) throw refused('--keep-node goes with: wrought delete host NAME');
  return run('delete', withoutKind(names, flags), flags);
}

async function cancel(uuid: string, flags: ClientFlags): Promise<void> {
  const action = await (await connect(flags)).actions.cancel(uuid);
  if (flags.json) return printJson(action);
  const begun = action.results.filter((result) => result.begun.length > 0);
  if (begun.length > 0) {
    const rows = begun.map((each) => [each.name ?? each.node_uuid, each.begun.join(', '), each.status]);
    printTable(['NODE', 'BEGUN', 'RESULT'], rows);
  }
  print(
    action.status === 'running'
      ? `No more nodes are started. ${action.counts.running} still under way; wrought abort stops those.`
      : `It has ended: ${action.status}.`,
  );
}

export function addVerbs(program: Command): void {
  for (const [verb, description, more] of verbs) {
    const command = program.command(verb).description(description);
    withActionFlags(more?.(command) ?? command).action((names: string[], flags: ActionFlags) =>
      run(verb, names, flags),
    );
  }
  const switching = (name: string, ...choices: string[]): Command =>
    withActionFlags(program.command(name).addArgument(new Argument('<STATE>').choices(choices)));
  switching('power', 'on', 'off', 'reboot')
    .description('switch nodes on or off, or reboot them')
    .option('--soft', 'ask the operating system to shut down')
    .action((state: 'on' | 'off' | 'reboot', names: string[], flags: ActionFlags & { soft?: boolean }) => {
      if (state === 'on' && flags.soft) throw refused('--soft goes with off or reboot.');
      const verb = state === 'reboot' ? state : (`power-${state}` as const);
      return run(verb !== 'power-on' && flags.soft ? `soft-${verb}` : verb, names, flags);
    });
  switching('maintenance', 'on', 'off')
    .description('put nodes in maintenance, or take them out')
    .option('--reason <TEXT>', 'why')
    .action((state: 'on' | 'off', names: string[], flags: ActionFlags) => run(`maintenance-${state}`, names, flags));
  withActionFlags(program.command('delete').description('delete nodes, or with "host" in front, declared hosts'))
    .option('--keep-node', 'forget a host, and leave its node and its machine as they are')
    .action(remove);
  withClientFlags(program.command('cancel').description('stop all of a bulk action that has not started'))
    .argument('<ACTION>', 'its UUID, from wrought get actions')
    .action(cancel);
}
