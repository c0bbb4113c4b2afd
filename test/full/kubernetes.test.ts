// The manifests in packaging/kubernetes. No pod runs here: see test/support/pod.ts for what stands in.
import { X509Certificate } from 'node:crypto';
import { copyFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent, request } from 'undici';
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../../src/base/spawn.ts';
import {
  apiServerForTest,
  lacksApiServer,
  lacksProgram,
  manifests,
  namespace,
  operatorPatch,
  render,
} from '../support/kubernetes.ts';
import { machineForTest } from '../support/lab.ts';
import { asOperator, containerfile, podForTest } from '../support/pod.ts';
import { canMakeNamespace } from './network-namespace.ts';

const dhcp = { WROUGHT_DHCP_INTERFACE: 'eth1', WROUGHT_DHCP_RANGE: '192.0.2.100,192.0.2.200' };

describe.skipIf(lacksProgram('kubectl'))('the manifests', () => {
  test('the pod answers its probes and the operator, and keeps its data when it is killed', async () => {
    const [pod, machine] = await Promise.all([podForTest(), machineForTest()]);
    await pod.start();
    const [{ ports, startupProbe, livenessProbe, readinessProbe }] = pod.spec.containers;
    const portOf = (name: string) => ports.find((each: any) => each.name === name).containerPort;
    const kubelet = new Agent({ connect: { rejectUnauthorized: false } });
    onTestFinished(() => kubelet.destroy());
    for (const { httpGet: probe } of [startupProbe, livenessProbe, readinessProbe]) {
      const url = `${probe.scheme}://${pod.address}:${portOf(probe.port)}${probe.path}`;
      expect((await request(url, { dispatcher: kubelet })).statusCode, url).toBe(200);
    }
    const forMachines = `http://${pod.env.PROVISIONING_IP}:${portOf('machines')}`;
    expect(await (await fetch(`${forMachines}/netboot/boot.ipxe`)).text()).toContain(forMachines);
    expect(readFileSync(join(pod.env.WROUGHT_DATA_DIR!, 'ramdisk/agent.kernel'), 'utf8')).toBe('kernel');

    expect((await asOperator(pod, 'drivers', { password: 'wrong' })).status).toBe(401);
    expect((await asOperator(pod, 'drivers')).body.drivers).not.toEqual([]);
    const { body: made } = await asOperator(pod, 'nodes', { method: 'POST', body: machine.node });
    await pod.kill();
    await pod.start();
    // The BMC takes the password only if the key has lasted too.
    await asOperator(pod, `nodes/${made.uuid}/states/provision`, { method: 'PUT', body: { target: 'manage' } });
    await expect
      .poll(async () => (await asOperator(pod, `nodes/${made.uuid}`)).body.provision_state)
      .toBe('manageable');

    // What the manual has an admin run with `kubectl exec`.
    const inside = async (args: string[], env = {}) =>
      (await run(join(pod.bin, 'wrought'), args, { env: { ...pod.env, ...env } })).stdout;
    const client = {
      WROUGHT_TOKEN: (await inside(['token', 'create', '--role', 'reader', '--name', 'me'])).trim(),
      WROUGHT_URL: `https://${pod.address}:${portOf('api')}`,
      OS_CACERT: join(pod.root, 'etc/wrought/tls/ca.crt'),
    };
    expect(await inside(['explain', made.name], client)).toContain(`Node ${made.name} is verified`);
  });

  test('the operator shows a client certificate, and both certificates are renewed while the pod runs', async () => {
    const pod = await podForTest(['client-certificate']);
    await pod.start();
    const showing = (secret?: Record<string, string>) =>
      asOperator(pod, 'drivers', { tls: { cert: secret?.['tls.crt'], key: secret?.['tls.key'] } });
    const refused = /certificate|other side closed|ECONNRESET|EPIPE/;
    await expect(showing()).rejects.toThrow(refused);
    await expect(showing(pod.secrets['wrought-cert'])).rejects.toThrow(refused);

    async function served() {
      let serial = '';
      const checkServerIdentity = (_name: string, { serialNumber }: any) => void (serial = serialNumber);
      expect((await asOperator(pod, 'drivers', { tls: { checkServerIdentity } })).status).toBe(200);
      return serial;
    }
    const issued = () => new X509Certificate(pod.secrets['wrought-cert']!['tls.crt']!).serialNumber;
    expect(await served()).toBe(issued());
    await pod.renew();
    await expect.poll(served).toBe(issued());
    await expect(showing()).rejects.toThrow(refused);
  });

  test('DHCP starts as the user of the pod, with only its capabilities', async ({ skip }) => {
    skip(!(await canMakeNamespace()));
    const pod = await podForTest(['dhcp'], { ...dhcp, PROVISIONING_IP: '192.0.2.10' });
    const { runAsUser, runAsGroup } = pod.spec.securityContext;
    expect(containerfile).toContain(`--uid ${runAsUser} `);
    await run('chown', ['-R', `${runAsUser}:${runAsGroup}`, pod.root]);
    const [, source, name] = /cp (\S+) \/usr\/local\/bin\/(\S+)/.exec(containerfile)!;
    copyFileSync(source!, join(pod.bin, name!));
    await run('setcap', [/setcap (\S+)/.exec(containerfile)![1]!, join(pod.bin, name!)]);

    const { capabilities, allowPrivilegeEscalation } = pod.spec.containers[0].securityContext;
    expect([capabilities.drop, allowPrivilegeEscalation]).toEqual([['ALL'], false]);
    const links =
      'link set lo up\nlink add eth1 up type veth peer cable\nlink set cable up\naddress add 192.0.2.10/24 dev eth1';
    // A container runtime leaves the capabilities permitted, but neither inheritable nor ambient.
    const bounds = `--bounding-set=-all,+${capabilities.add.join(',+').toLowerCase()}`;
    const user = [`--reuid=${runAsUser}`, `--regid=${runAsGroup}`, '--clear-groups', '--no-new-privs', bounds];
    const runtime = [
      'unshare',
      '--net',
      'sh',
      '-ec',
      `echo '${links}' | ip -batch -; exec "$@"`,
      '-',
      'setpriv',
      ...user,
    ];
    await pod.start(runtime);
    await pod.kill();

    delete pod.spec.containers[0].command;
    await expect(pod.start(runtime)).rejects.toThrow('dnsmasq did not start');
  });

  test('a Kubernetes API server takes every object, and the patch of the operator', async ({ skip }) => {
    skip(lacksApiServer());
    const [kube, plain, full] = await Promise.all([
      apiServerForTest(),
      render(),
      render(['dhcp', 'client-certificate'], dhcp),
    ]);
    // It then names each rule of its strictest standard that a pod breaks.
    const labels = { 'pod-security.kubernetes.io/warn': 'restricted' };
    await kube.apply([{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } }]);
    const definitions = process.env.WROUGHT_CERT_MANAGER_CRDS;
    if (definitions) {
      await kube.ctl(['create', '-f', definitions]);
      await kube.ctl(['wait', 'crd', '--all', '--for', 'condition=Established']);
    }
    const known = (objects: any[]) =>
      objects.filter(({ apiVersion }) => definitions || !apiVersion.startsWith('cert-manager'));
    const broken = async (objects: any[]) =>
      (await kube.apply(known(objects))).stderr
        .replace(/ \(.*?\)/g, '')
        .trim()
        .split('"restricted:latest": ')[1];
    expect(await broken(plain)).toBe('host namespaces');
    expect(await broken(full)).toBe('host namespaces, unrestricted capabilities');

    const { metadata, ...head } = operatorPatch();
    const own = { name: 'manager', image: 'operator', envFrom: [{ configMapRef: { name: 'ironic' } }] };
    const template = { metadata: { labels: { name: 'operator' } }, spec: { containers: [own] } };
    const spec = { selector: { matchLabels: template.metadata.labels }, template };
    await kube.apply([{ ...head, metadata: { ...metadata, namespace }, spec }]);
    const patch = ['patch', 'deployment', metadata.name, '--patch-file', join(manifests, 'operator-patch.yaml')];
    const patched = JSON.parse((await kube.ctl(['-n', namespace, ...patch, '-o', 'json'])).stdout);
    expect(patched.spec.template.spec.containers).toMatchObject([
      { ...own, env: expect.arrayContaining([{ name: 'DEPLOY_KERNEL_URL' }]) },
    ]);
  });
});
