import { useMutation } from '@tanstack/react-query';
import { Link, useNavigate } from '@tanstack/react-router';
import { FileUp } from 'lucide-react';
import { type DragEvent, type ReactNode, useState } from 'react';
import { formatBytes } from '../../base/text.ts';
import { type Enrollment, enrollmentLimits } from '../../model/enrollment.ts';
import { Button, Check } from '../kit/controls.tsx';
import { count } from '../kit/format.ts';
import { Card, Loading, Table } from '../kit/layout.tsx';
import { useSending } from '../kit/sending.ts';
import { ErrorNotice, Notice } from '../kit/status.tsx';
import { useSession } from '../session/session.ts';
import { SheetPreview } from './sheet-preview.tsx';

const example = [
  { name: 'web-1', bmc: 'https://192.0.2.11', unit: 40 },
  { name: 'web-2', bmc: 'ipmi://192.0.2.12', unit: 39 },
];

async function contentOf(file: File): Promise<Uint8Array> {
  if (file.size > enrollmentLimits.fileBytes)
    throw new Error(
      `${file.name} has ${formatBytes(file.size)}, and the limit is ${formatBytes(enrollmentLimits.fileBytes)}. Split it.`,
    );
  if (file.size === 0) throw new Error(`${file.name} is empty.`);
  return new Uint8Array(await file.arrayBuffer());
}

type Checked = { source: { file: Uint8Array; sheet?: string }; enrollment: Enrollment };

/** The sheet names, taken from the service's refusal of a workbook that has several. */
function sheetsOnOffer(enrollment: Enrollment | undefined): string[] {
  const names = /^Several sheets list nodes: "(.*)"\./.exec(enrollment?.mistakes[0]?.message ?? '')?.[1];
  return names?.split('", "') ?? [];
}

function DropZone({ chosen, onFile }: { chosen: string | undefined; onFile: (file: File) => void }): ReactNode {
  const [over, setOver] = useState(false);
  function onDrag(event: DragEvent): void {
    event.preventDefault();
    setOver(event.type === 'dragover');
    const file = event.type === 'drop' && event.dataTransfer.files[0];
    if (file) onFile(file);
  }
  return (
    <label
      className={`drop ${chosen ? 'filled' : ''} ${over ? 'over' : ''}`}
      onDragOver={onDrag}
      onDragLeave={onDrag}
      onDrop={onDrag}
    >
      <FileUp />
      <strong>{chosen ?? 'Drop a sheet here, or choose a file'}</strong>
      <span className="soft">
        {chosen
          ? 'Drop or choose it again after a change'
          : 'CSV, TSV, XLSX, JSON or YAML, also from NetBox, MAAS, OpenShift and others'}
      </span>
      <input
        type="file"
        className="unseen"
        onChange={({ target }) => {
          if (target.files?.[0]) onFile(target.files[0]);
          // Reset the input, so that choosing the same file again after a fix fires a change.
          target.value = '';
        }}
      />
    </label>
  );
}

export function SheetUpload(): ReactNode {
  const { client } = useSession();
  const navigate = useNavigate();
  const [manage, setManage] = useState(true);
  const [pin, setPin] = useState(false);
  const adding = useSending(async (options, { source, enrollment: preview }: Checked) => {
    const shown = preview.rows.flatMap(({ row, version }) => (version ? { row, version } : []));
    const pin_certificates = (manage && pin) || undefined;
    const result = await client.enroll({ ...source, manage, pin_certificates, shown, cells: true }, options);
    // The BMCs are contacted only now, so stay on the page if there is anything that the preview didn't show.
    const known = new Set(preview.warnings.map((each) => JSON.stringify(each)));
    const news =
      result.rows.some(({ error }) => error) || result.warnings.some((each) => !known.has(JSON.stringify(each)));
    if (result.applied && !news) await navigate({ to: '/' });
    return result;
  });
  const checking = useMutation({
    onMutate: adding.reset,
    async mutationFn({ file, sheet }: { file: File; sheet?: string }) {
      const source = { file: await contentOf(file), sheet };
      return { source, enrollment: await client.enroll({ ...source, dry_run: true, cells: true }) };
    },
  });
  const enrollment = adding.data ?? checking.data?.enrollment;
  const file = checking.variables?.file;
  const sheets = sheetsOnOffer(enrollment);
  const rowsTo = (action: string): number => enrollment?.rows.filter((row) => row.action === action).length ?? 0;
  const [fresh, changed] = [rowsTo('create'), rowsTo('update')];
  const verdict = enrollment?.applied ? (
    <Notice tone="warn">
      <strong>The machines were added, but the marked rows need a look.</strong> <Link to="/">Go to the fleet</Link>
    </Notice>
  ) : enrollment?.mistakes.length ? (
    <Notice tone="bad">
      <strong>The sheet has {count(enrollment.mistakes.length, 'mistake')}, so nothing was added.</strong> Mend the file
      and drop it in again.
    </Notice>
  ) : (
    <div className="row">
      <div className="stack tight options">
        <Check checked={manage} onChange={setManage}>
          Verify them at once, and ask their BMCs for missing MAC addresses
        </Check>
        {manage && (
          <Check checked={pin} onChange={setPin}>
            Trust the self-signed certificate that each BMC shows now
          </Check>
        )}
      </div>
      <Button
        look="primary"
        disabled={fresh + changed === 0}
        busy={adding.isPending}
        onClick={() => checking.data && adding.mutate(checking.data)}
      >
        {fresh + changed === 0
          ? 'Nothing to change'
          : fresh === 0
            ? `Change ${count(changed, 'node')}`
            : `Add ${count(fresh, 'machine')}${changed > 0 ? `, change ${changed}` : ''}`}
      </Button>
    </div>
  );
  return (
    <>
      <DropZone chosen={file?.name} onFile={(chosen) => checking.mutate({ file: chosen })} />
      <ErrorNotice error={checking.error ?? adding.error} />
      {checking.isPending && <Loading>Checking every row</Loading>}
      {file && sheets.length > 0 && (
        <div className="row">
          Several sheets list nodes. Read:
          {sheets.map((sheet) => (
            <Button key={sheet} onClick={() => checking.mutate({ file, sheet })}>
              {sheet}
            </Button>
          ))}
        </div>
      )}
      {enrollment && sheets.length === 0 && verdict}
      {enrollment && sheets.length === 0 && <SheetPreview enrollment={enrollment} />}
      {checking.isIdle && (
        <Card title="What a sheet looks like" flush>
          <Table
            label="An example"
            rows={example}
            columns={{
              name: ({ name }) => <span className="nowrap">{name}</span>,
              bmc: ({ bmc }) => bmc,
              username: () => 'admin',
              password: () => '••••••••',
              rack: () => 'r1',
              unit: ({ unit }) => unit,
            }}
          />
          <p className="table-foot soft">
            Common spellings of these headings work too, as do <code>mac</code>, <code>driver</code> and{' '}
            <code>resource_class</code>. Any other column becomes a label.
          </p>
        </Card>
      )}
    </>
  );
}
