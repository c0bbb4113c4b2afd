import type { UseQueryResult } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { isObject, type Json } from '../../base/json.ts';
import type { FleetNode } from '../../client/index.ts';
import type { Host } from '../../model/host.ts';
import { rootHintsOfHost } from '../../model/host-hints.ts';
import { capitalised, count, textOf } from '../kit/format.ts';
import { Card, Facts, Table } from '../kit/layout.tsx';
import { Badge, Notice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { type NodeProps, useOfNode } from './queries.ts';

export function useHost(node: FleetNode): UseQueryResult<Host | null> {
  const allowed = useSession().may('baremetal:node:list_all');
  return useOfNode(node, 'host', async (client) => (await client.hosts.list({ node: node.uuid }))[0] ?? null, allowed);
}

/** Each value in it, by its path. */
function leavesOf(value: Json | undefined, path: string): [string, string][] {
  if (Array.isArray(value) && value.length > 0)
    return value.flatMap((each, index) => leavesOf(each, `${path}[${index}]`));
  if (isObject(value)) return Object.entries(value).flatMap(([key, each]) => leavesOf(each, `${path}.${key}`));
  return value === undefined ? [] : [[path.slice(1), textOf(value)]];
}

/** The fields that both a spec and a status have. */
function compared({ spec, status }: Host): { path: string; wanted?: string; actual?: string }[] {
  const shared = ({ image, customDeploy, rootDeviceHints, bootMode, raid, firmware }: Host['spec'], online?: boolean) =>
    new Map(leavesOf({ online, image, customDeploy, rootDeviceHints, bootMode, raid, firmware }, ''));
  const [wanted, actual] = [
    shared({ ...spec, rootDeviceHints: rootHintsOfHost(spec) }, spec.online),
    shared(status.provisioning, status.poweredOn),
  ];
  return [...new Set([...wanted.keys(), ...actual.keys()])].map((path) => ({
    path,
    wanted: wanted.get(path),
    actual: actual.get(path),
  }));
}

const shown = (value: string | undefined): ReactNode =>
  value === undefined ? <span className="soft">Not set</span> : <code className="prose">{value}</code>;

export function Declared({ node }: NodeProps): ReactNode {
  const host = useHost(node).data;
  if (!host) return null;
  const { metadata, spec, status } = host;
  return (
    <>
      {status.errorMessage && (
        <Notice tone="bad">
          <strong>{capitalised(status.errorType ?? 'error')}.</strong> {status.errorMessage}
          {status.errorCount > 0 && ` That makes ${count(status.errorCount, 'failure')} in a row.`}
          {status.retryAt && ` It is tried again at ${new Date(status.retryAt).toLocaleTimeString()}.`}
        </Notice>
      )}
      <Card title={`${metadata.namespace}/${metadata.name}`}>
        <Facts
          of={[
            ['State', capitalised(status.provisioning.state)],
            ['Operation', capitalised(status.operationalStatus)],
            ['Disks', capitalised(status.provisioning.disks ?? '')],
            ['BMC', spec.bmc?.address],
            ['Boot MAC', spec.bootMACAddress],
            ['Cleaning', spec.automatedCleaningMode],
            ['Generation', metadata.generation],
          ]}
        />
        <p className="soft">
          The service keeps this machine as its spec says, and may undo what is done to it here. Change the spec with{' '}
          <code>wrought apply</code>.
        </p>
      </Card>
      <Card title="Spec against status" flush>
        <Table
          label="Spec against status"
          rows={compared(host)}
          columns={{
            Field: ({ path }) => <code>{path}</code>,
            Spec: ({ wanted }) => shown(wanted),
            Status: ({ actual }) => shown(actual),
            Match: ({ wanted, actual }) =>
              wanted === actual ? (
                <Badge tone="good">Same</Badge>
              ) : wanted === undefined ? (
                <Badge tone="idle">Not declared</Badge>
              ) : (
                <Badge tone="warn">Differs</Badge>
              ),
          }}
        />
      </Card>
    </>
  );
}
