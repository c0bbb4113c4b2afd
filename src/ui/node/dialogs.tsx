import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import type { NodeDetail } from '../../client/index.ts';
import type { PatchOperation } from '../../client/nodes.ts';
import { nodeLabel } from '../../model/node.ts';
import { DriverFields, type DriverValues, isSecret } from '../adding/driver-fields.tsx';
import { ProbeView } from '../adding/probe-view.tsx';
import { Button, Field, useFields } from '../kit/controls.tsx';
import { Dialog, FormDialog, type SendAttempt } from '../kit/dialog.tsx';
import { textOf } from '../kit/format.ts';
import { Loading } from '../kit/layout.tsx';
import { jsonFromField } from '../kit/parse-json.ts';
import { saveChanges } from '../kit/saving.ts';
import { ErrorNotice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { type NodeDialogProps, useDetail } from './queries.ts';

export function ProbeDialog({ node, onClose }: NodeDialogProps): ReactNode {
  const { client } = useSession();
  const probe = useQuery({
    queryKey: ['probe', node.uuid],
    queryFn: () => client.probe({ node: node.uuid }),
    staleTime: 'static',
    gcTime: 0,
  });
  const again = (
    <Button type="submit" busy={probe.isFetching}>
      Test again
    </Button>
  );
  return (
    <Dialog
      title={`Test the BMC: ${nodeLabel(node)}`}
      onClose={onClose}
      onSubmit={() => void probe.refetch()}
      buttons={again}
    >
      {probe.isFetching ? <Loading>Asking the BMC</Loading> : probe.data && <ProbeView probe={probe.data} />}
      <ErrorNotice error={probe.error} />
    </Dialog>
  );
}

export function LockDialog({ node, onClose }: NodeDialogProps): ReactNode {
  const { client } = useSession();
  const [reason, setReason] = useState('');
  const [lock] = useState(node.power_lock);
  const send = (): Promise<unknown> =>
    lock
      ? client.unlock(node.uuid, { seen: lock.locked_at })
      : client.lock(node.uuid, { reason: reason.trim() || undefined, seen: 'none' });
  const verb = lock ? 'Unlock power' : 'Lock power';
  return (
    <FormDialog title={`${verb}: ${nodeLabel(node)}`} verb={verb} send={send} onClose={onClose}>
      {lock ? (
        <p>
          It was locked{lock.user && ` by ${lock.user}`}
          {lock.reason ? `: ${lock.reason}` : '.'}
        </p>
      ) : (
        <Field
          label="Reason"
          hint="Until it is unlocked, nobody can turn this machine on or off through Wrought."
          value={reason}
          onChange={setReason}
        />
      )}
    </FormDialog>
  );
}

/** Only what was changed is sent, so that someone else's edit meanwhile is kept. */
function changesOf(
  prefix: string,
  before: DriverValues,
  after: DriverValues,
  read: (text: string) => unknown = String,
): PatchOperation[] {
  return Object.entries(after)
    .filter(([key, value]) => value !== (before[key] ?? ''))
    .map(([key, value]) =>
      value ? { op: 'add', path: prefix + key, value: read(value) } : { op: 'remove', path: prefix + key },
    );
}

function Edit({ node, detail, onClose }: NodeDialogProps & { detail: NodeDetail }): ReactNode {
  const { client, may } = useSession();
  const [opened] = useState(detail);
  const [before] = useState(() => {
    const open = Object.entries(detail.driver_info).filter(([key]) => !isSecret(key));
    return {
      own: {
        name: textOf(detail.name),
        resource_class: textOf(detail.resource_class),
        description: textOf(detail.description),
      },
      extra: { rack: textOf(detail.extra.rack), unit: textOf(detail.extra.unit) },
      hints: textOf(detail.properties.root_device),
      info: Object.fromEntries(open.map(([key, value]) => [key, textOf(value)])),
    };
  });
  const [own, boundOwn] = useFields(before.own);
  const [extra, boundExtra] = useFields(before.extra);
  const [hints, setHints] = useState(before.hints);
  const [info, setInfo] = useState(before.info);
  async function send({ overruled }: SendAttempt): Promise<void> {
    const patch = [
      ...changesOf('/', before.own, own),
      ...changesOf('/extra/', before.extra, extra),
      ...changesOf('/properties/', { root_device: before.hints }, { root_device: hints.trim() }, (text) =>
        jsonFromField(text, 'The hints'),
      ),
      ...changesOf('/driver_info/', before.info, info),
    ];
    // Credentials belong to the BMC that the form showed, so a change to any of these is a conflict.
    const together = [
      '/driver',
      ...Object.keys({ ...opened.driver_info, ...info }).map((key) => `/driver_info/${key}`),
    ];
    await saveChanges(client, { route: `/v1/nodes/${node.uuid}`, opened, overruled, patch, together });
  }
  return (
    <FormDialog title={`Edit: ${nodeLabel(node)}`} verb="Save" onClose={onClose} send={send}>
      <div className="fields">
        <Field label="Name" {...boundOwn('name')} />
        <Field label="Class" {...boundOwn('resource_class')} />
      </div>
      <div className="fields">
        <Field label="Rack" {...boundExtra('rack')} />
        <Field label="Unit" {...boundExtra('unit')} />
      </div>
      <Field label="Description" {...boundOwn('description')} />
      <Field
        label="Root disk, as JSON hints"
        placeholder='{"serial": "S3Z8NB0K"}'
        hint="The disk that takes the image. By default, the smallest local one of at least 4 GiB. The tab Hardware marks it."
        value={hints}
        onChange={setHints}
      />
      {may('baremetal:driver:get_properties') && (
        <DriverFields
          driver={opened.driver}
          values={info}
          onChange={setInfo}
          kept={Object.keys(opened.driver_info).filter(isSecret)}
        />
      )}
    </FormDialog>
  );
}

export function EditDialog(props: NodeDialogProps): ReactNode {
  const { data, error } = useDetail(props.node);
  return data ? <Edit {...props} detail={data} /> : <ErrorNotice error={error} />;
}
