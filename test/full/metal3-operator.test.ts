// Metal³'s own baremetal-operator drives lab machines through the service, as packaging/kubernetes sets both up.
// WROUGHT_METAL3_OPERATOR names its program.
import { rm } from 'node:fs/promises';
import { expect, onTestFailed, test } from 'vitest';
import { apiServerForTest, lacksApiServer, operatorPatch, processForTest } from '../support/kubernetes.ts';
import {
  expectPayload,
  expectRunning,
  gate,
  imageForTest,
  isBootable,
  type LabMachine,
  labForTest,
  story,
} from '../support/lab.ts';
import { asOperator, podForTest } from '../support/pod.ts';

const program = process.env.WROUGHT_METAL3_OPERATOR;
const patience = { timeout: 600_000, interval: 1000 };

async function clusterForTest() {
  const [kube, pod] = await Promise.all([
    apiServerForTest(),
    podForTest(['client-certificate'], { WROUGHT_REDFISH_JOB_POLL_INTERVAL: '1' }),
  ]);
  await pod.start();
  const [{ env }] = operatorPatch().spec.template.spec.containers;
  const patched = Object.fromEntries(env.map(({ name, value }: any) => [name, value]));
  const operator = processForTest(
    [program!, '-webhook-port=0', '-metrics-addr=0', '-health-addr=0', '-controller-concurrency=2'],
    {
      ...patched,
      KUBECONFIG: kube.kubeconfig,
      IRONIC_ENDPOINT: Object.assign(new URL(patched.IRONIC_ENDPOINT), { hostname: pod.address }).href,
      IRONIC_CACERT_FILE: pod.operatorRoot + patched.IRONIC_CACERT_FILE,
      IRONIC_CLIENT_CERT_FILE: `${pod.operatorRoot}/opt/metal3/certs/client/tls.crt`,
      IRONIC_CLIENT_PRIVATE_KEY_FILE: `${pod.operatorRoot}/opt/metal3/certs/client/tls.key`,
      METAL3_AUTH_ROOT_DIR: `${pod.operatorRoot}/opt/metal3/auth`,
    },
  );
  onTestFailed(() => console.error(`The end of the operator's log:\n${operator.log().slice(-8000)}`));

  async function declare(machine: LabMachine, spec: object = {}) {
    const { name, driver_info: bmc } = machine.node;
    const object = (kind: string, content: object) => ({
      apiVersion: kind === 'Secret' ? 'v1' : 'metal3.io/v1alpha1',
      kind,
      metadata: { name },
      ...content,
    });
    const address = `redfish-virtualmedia+${bmc.redfish_address as string}${bmc.redfish_system_id as string}`;
    await kube.apply([
      object('Secret', { stringData: { username: bmc.redfish_username, password: bmc.redfish_password } }),
      object('HostUpdatePolicy', { spec: { firmwareSettings: 'onReboot', firmwareUpdates: 'onReboot' } }),
      object('BareMetalHost', {
        spec: {
          online: true,
          bootMACAddress: machine.hardware.macs[0],
          bmc: { address, credentialsName: name },
          ...spec,
        },
      }),
    ]);
    const path = (kind: string) => `/apis/metal3.io/v1alpha1/namespaces/default/${kind}/${name}`;
    const read = (kind = 'baremetalhosts') => kube.call('GET', path(kind));
    const change = (body: object, kind = 'baremetalhosts') => kube.call('PATCH', path(kind), body);
    const annotate = (annotations: object) => change({ metadata: { annotations } });
    // A new annotation every few seconds spares the operator's pauses of a minute.
    const nudge = () => annotate({ 'test.example/time': String(Math.floor(Date.now() / 5000)) });
    return {
      machine,
      nudge,
      read,
      change,
      reboot: () => annotate({ 'reboot.metal3.io': '' }),
      remove: () => kube.call('DELETE', path('baremetalhosts')),
      async askForFirmware(content: string) {
        const { url } = await imageForTest(Buffer.from(content));
        await change({ spec: { updates: [{ component: 'bios', url }] } }, 'hostfirmwarecomponents');
        await this.reaches(isPending, 'hostfirmwarecomponents');
      },
      async reaches(status: object, kind?: string) {
        await expect
          .poll(async () => {
            await nudge();
            return (await read(kind))?.status;
          }, patience)
          .toMatchObject(status);
      },
    };
  }
  return { pod, declare, nodes: async () => (await asOperator(pod, 'nodes')).body.nodes };
}

const settled = (state: string) => ({ provisioning: { state }, operationalStatus: 'OK', errorMessage: '' });
const imageSpec = ({ url, sha256 }: { url: string; sha256: string }) => ({
  image: { url, checksum: sha256, checksumType: 'sha256', format: 'raw' },
});
const isPending = {
  conditions: expect.arrayContaining([expect.objectContaining({ type: 'ChangeDetected', status: 'True' })]),
};

const running = { ...settled('provisioned'), poweredOn: true };

type Cluster = Awaited<ReturnType<typeof clusterForTest>>;
type Host = Awaited<ReturnType<Cluster['declare']>>;

async function serviceOverCrash({ pod }: Cluster, host: Host) {
  const { machine } = host;
  await host.change({ spec: { settings: { ProcTurboMode: 'Disabled' } } }, 'hostfirmwaresettings');
  await host.reaches(isPending, 'hostfirmwaresettings');
  await host.askForFirmware('lab-firmware bios 2.0');
  // The service dies while the machine starts for the first step.
  const killed = gate();
  machine.faults.selfTest = async () => {
    delete machine.faults.selfTest;
    await pod.kill();
    killed.open();
  };
  await host.reboot();
  await host.reaches({ operationalStatus: 'servicing' });
  await killed.passed;
  expect(machine.bmc.state.firmware.bios).toBe('1.0');
  await pod.start();

  await host.reaches(running);
  await host.reaches({ settings: { ProcTurboMode: 'Disabled' } }, 'hostfirmwaresettings');
  const updated = expect.objectContaining({ component: 'bios', initialVersion: '1.0', currentVersion: '2.0' });
  await host.reaches({ components: expect.arrayContaining([updated]) }, 'hostfirmwarecomponents');
}

async function failServicingAndBackOut(host: Host) {
  await host.askForFirmware('not firmware');
  await host.reboot();
  await host.reaches({ errorType: 'servicing error', errorMessage: expect.stringContaining('not a firmware image') });
  await host.change({ spec: { updates: [] } }, 'hostfirmwarecomponents');
  await host.reaches(running);
}

/** A switch from Ironic looks the same to the operator: its hosts are gone from the API. */
async function switchToEmptyService({ pod, nodes }: Cluster, hosts: Host[]) {
  const stories = () => hosts.map(({ machine }) => story(machine));
  const before = stories();
  await pod.kill();
  const writes: string[] = [];
  for (const { machine } of hosts)
    machine.bmc.faults.intercept = (request, pass) => {
      if (request.method !== 'GET' && !request.path.includes('/Sessions')) writes.push(request.path);
      return pass(request);
    };
  await rm(pod.env.WROUGHT_DATA_DIR!, { recursive: true });
  await pod.start();
  await expect
    .poll(() => Promise.all(hosts.map((host) => host.nudge())).then(nodes), patience)
    .toMatchObject(hosts.map(() => ({ provision_state: 'active' })));
  for (const host of hosts)
    await host.reaches({ ...settled('provisioned'), poweredOn: (await host.read()).spec.online });
  expect(stories()).toEqual(before);
  expect(writes).toEqual([]);
}

test.skipIf(!program || lacksApiServer())(
  'hosts are provisioned, serviced, adopted after a switch, erased and deleted',
  { timeout: 1_800_000 },
  async () => {
    const [cluster, { machines }, image] = await Promise.all([
      clusterForTest(),
      labForTest({ machines: 2 }),
      imageForTest(),
    ]);
    const hosts = await Promise.all(machines.map((machine) => cluster.declare(machine, imageSpec(image))));
    const [first, second] = hosts as [Host, Host];
    const inspected = { hardware: { ramMebibytes: 8192, cpu: { count: 4 } } };
    await Promise.all(hosts.map((host) => host.reaches(inspected)));
    await cluster.pod.renew();
    await Promise.all(hosts.map((host) => host.reaches(running)));

    await Promise.all([serviceOverCrash(cluster, first), failServicingAndBackOut(second)]);
    expect(await cluster.nodes()).toMatchObject([{ maintenance: false }, { maintenance: false }]);
    for (const machine of machines) await expectRunning(machine, image);

    await second.change({ spec: { online: false } });
    await second.reaches({ poweredOn: false });
    await switchToEmptyService(cluster, hosts);
    for (const machine of machines) expectPayload(machine, image);

    await first.change({ spec: { image: null } });
    await second.remove();
    await first.reaches(settled('available'));
    await expect.poll(() => second.read(), patience).toBeUndefined();
    for (const machine of machines) expect(await isBootable(machine)).toBe(false);
    expect(await cluster.nodes()).toMatchObject([{ provision_state: 'available' }]);
  },
);
