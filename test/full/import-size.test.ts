// Runs with WROUGHT_LARGE_IMPORT=1, and prints the figures of docs/migrating.md.
import { expect, test } from 'vitest';
import { classicNode, database2018, insertion } from '../support/ironic-2018.ts';
import { folderForTest, wrought } from '../support/service.ts';

const usage = "process.on('exit',()=>console.error(JSON.stringify(process.resourceUsage())))";
// The largest source is bigger than this heap.
const env = { NODE_OPTIONS: `--max-old-space-size=64 --import=data:text/javascript,${encodeURIComponent(usage)}` };

function fleetOf(size: number) {
  const source = database2018();
  const extra = { notes: 'x'.repeat(8000) };
  const rows = Array.from({ length: size }, (_, index) => {
    const id = index + 1;
    const driver_info = { ipmi_address: `bmc-${id}.example.org`, ipmi_password: `secret-${id}` };
    const ports = [0, 1].map((slot) => {
      const address = `52540${slot}${id.toString(16).padStart(6, '0')}`.replace(/..(?=.)/g, '$&:');
      return insertion('ports', { node_id: id, uuid: crypto.randomUUID(), address });
    });
    const node = classicNode(id, `node-${id}`, {
      driver: 'agent_ipmitool',
      provision_state: 'active',
      driver_info,
      extra,
    });
    return [insertion('nodes', node), ...ports].join(';');
  });
  source.run(...rows);
  return source.path;
}

test.skipIf(!process.env.WROUGHT_LARGE_IMPORT).each([1000, 10_000])(
  '%i nodes are imported within a small heap, and migrated',
  async (size) => {
    const flags = ['--data-dir', folderForTest()];
    const { stdout, stderr } = await wrought(['import-ironic', fleetOf(size), ...flags], { accept: [0], env });
    expect(stdout).toMatch(new RegExp(`^nodes +${size} [^]*^ports +${2 * size} `, 'm'));
    expect(stderr).toContain(`#] ${size} of ${size} nodes`);
    const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stderr.trim().split('\n').at(-1)!);
    console.log(
      `${size} nodes: ${Math.round(maxRSS / 1024)} MiB at most, ${((userCPUTime + systemCPUTime) / 1e6).toFixed(1)} CPU s`,
    );
    expect((await wrought(['db', 'online-data-migrations', ...flags])).stdout).toContain(`migrated ${size} of ${size}`);
  },
);
