// The service's record of a node's disks, with the dialogs to vouch for the machine and to forget a disk.
import type { UseQueryResult } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { formatBytes } from '../../base/text.ts';
import type { DisksView, FleetNode } from '../../client/index.ts';
import { nodeLabel } from '../../model/node.ts';
import { Button } from '../kit/controls.tsx';
import { FormDialog } from '../kit/dialog.tsx';
import { capitalised } from '../kit/format.ts';
import { Card, Loaded, Table } from '../kit/layout.tsx';
import { Badge, ErrorNotice, Notice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { type NodeDialogProps, type NodeProps, useOfNode } from './queries.ts';

type Disk = DisksView['disks'][number];

const contents = {
  erased: ['good', 'Erased'],
  used: ['warn', 'A tenant’s data'],
  unknown: ['idle', 'Unknown'],
} as const;

const useDisks = (node: FleetNode): UseQueryResult<DisksView> =>
  useOfNode(node, 'disks', (client) => client.disks.get(node.uuid));

/** The answer applies to the question as it was when the dialog opened. */
function Vouch({ node, question, onClose }: NodeDialogProps & { question: string | null }): ReactNode {
  const { client } = useSession();
  const [seen] = useState(question);
  return (
    <FormDialog
      title={`Is it the right machine: ${nodeLabel(node)}`}
      verb="It is the right machine"
      danger
      send={() => client.disks.vouch(node.uuid, { seen: seen ?? 'none' })}
      onClose={onClose}
    >
      <Notice tone="warn">{seen ?? 'The question has been answered already.'}</Notice>
      <p>
        If you say so, the machine behind this node’s BMC may be erased. If the address is another machine’s, cancel and
        edit the node first.
      </p>
    </FormDialog>
  );
}

export function VouchDialog(props: NodeDialogProps): ReactNode {
  const { data, error, isFetchedAfterMount } = useDisks(props.node);
  return data && isFetchedAfterMount ? (
    <Vouch {...props} question={data.machine_doubt} />
  ) : (
    <ErrorNotice error={error} />
  );
}

function ForgetDialog({ node, disk, onClose }: NodeDialogProps & { disk: Disk }): ReactNode {
  const { client } = useSession();
  const identity = disk.serial ?? disk.wwn ?? disk.name;
  return (
    <FormDialog
      title={`Taken out: ${identity}`}
      verb="It was taken out"
      danger
      send={() => client.disks.forget(node.uuid, identity)}
      onClose={onClose}
    >
      <p>No erase waits for this disk any more. Whatever is on it stays there, so erase or destroy it yourself.</p>
    </FormDialog>
  );
}

/** `noneFound`: an inspection could list the disks, and there were none. */
export function Disks({ node, noneFound }: NodeProps & { noneFound: boolean }): ReactNode {
  const mayTell = useSession().may('baremetal:node:update:driver_info', node);
  const [forgetting, setForgetting] = useState<Disk>();
  const query = useDisks(node);
  const none = noneFound ? 'The machine has no disk.' : 'Unknown. An erase, or an inspection in band, lists them.';
  // Until a ramdisk has listed the disks, one that only the BMC lists is not flagged as missing.
  const isMissed = ({ seen, content }: Disk): boolean =>
    !seen && (content !== 'unknown' || Boolean(query.data?.disks.some((each) => each.seen)));
  const columns: Record<string, (disk: Disk) => ReactNode> = {
    Disk: ({ name, root, takes_image }) => (
      <span className="inline">
        <code className="nowrap">{name}</code>
        {takes_image ? <span className="tag">root</span> : root && <span className="tag">last image</span>}
      </span>
    ),
    Size: ({ size }) => size > 0 && <span className="nowrap">{formatBytes(size)}</span>,
    Kind: ({ tran, rotational }) =>
      [tran?.toUpperCase(), rotational === null ? '' : rotational ? 'hard disk' : 'SSD'].filter(Boolean).join(' '),
    Model: ({ vendor, model }) => [vendor, model].filter(Boolean).join(' '),
    'Serial and WWN': ({ serial, wwn }) => (
      <>
        <code className="prose">{serial}</code>
        <code className="prose soft">{wwn}</code>
      </>
    ),
    Holds: (disk) => (
      <div className="stack tight">
        <span>
          <Badge tone={contents[disk.content][0]}>{contents[disk.content][1]}</Badge>
        </span>
        {disk.spared && <span className="soft small">Not erased: {disk.spared}</span>}
        {isMissed(disk) && <span className="soft small">Not seen by the ramdisk</span>}
        {isMissed(disk) && mayTell && <Button onClick={() => setForgetting(disk)}>Taken out…</Button>}
      </div>
    ),
  };
  return (
    <Card title="Disks" flush>
      <Loaded query={query}>
        {({ disks, erase_due, root_problem }) => (
          <>
            <Table label="Disks" rows={disks} columns={columns} none={none} />
            {root_problem && <p className="table-foot toned bad">{capitalised(root_problem)}</p>}
            {erase_due && <p className="table-foot soft">The next deploy erases them first, because {erase_due}.</p>}
          </>
        )}
      </Loaded>
      {forgetting && <ForgetDialog node={node} disk={forgetting} onClose={() => setForgetting(undefined)} />}
    </Card>
  );
}
