import { Download, Eraser, Printer } from 'lucide-react';
import type { ReactNode } from 'react';
import { safeJson } from '../../base/controls.ts';
import type { Certificate } from '../../client/index.ts';
import { classInWords, requesterOf, resultWords, timeInWords } from '../../model/certificate.ts';
import { certificatePage } from '../../model/certificate-page.ts';
import { Button } from '../kit/controls.tsx';
import { saveFile } from '../kit/download.ts';
import { capitalised } from '../kit/format.ts';
import { Card, EmptyCard, Facts, Loaded, Table, useFirst } from '../kit/layout.tsx';
import { Badge, type Tone } from '../kit/status.tsx';
import { type NodeProps, useOfNode } from './queries.ts';

function toneOf({ result, class: weakest, incomplete }: Certificate): Tone {
  if (result === 'failed') return 'bad';
  return result === 'erased' && weakest !== 'neither' && !incomplete ? 'good' : 'warn';
}

function CertificateCard({ certificate }: { certificate: Certificate }): ReactNode {
  const { uuid, machine, disks, raid_drives, error, notes } = certificate;
  const file = `erase-certificate-${uuid}`;
  const rows = [
    ...disks.map((disk) => ({
      ...disk,
      outcome: disk.class ? `Erased: ${classInWords(disk.class)}` : capitalised(disk.result),
      how: disk.method === null ? disk.note : `${capitalised(disk.method)}; ${disk.verification}`,
    })),
    ...raid_drives.map((drive) => ({ ...drive, outcome: 'RAID member', how: drive.note })),
  ];
  const buttons = (
    <span className="row">
      <Button icon={Download} onClick={() => saveFile(`${file}.json`, `${safeJson(certificate, 2)}\n`)}>
        Signed JSON
      </Button>
      <Button icon={Printer} onClick={() => saveFile(`${file}.html`, certificatePage([certificate]))}>
        Page to print
      </Button>
    </span>
  );
  return (
    <Card title={timeInWords(certificate.finished_at)} aside={buttons}>
      <div className="stack">
        <Facts
          of={[
            [
              'Result',
              <Badge key="result" tone={toneOf(certificate)}>
                {resultWords[certificate.result]}
              </Badge>,
            ],
            ['Class', certificate.class && capitalised(classInWords(certificate.class))],
            ['Machine', [machine.manufacturer, machine.model, machine.serial].filter(Boolean).join(', ')],
            ['Asked by', requesterOf(certificate)],
            ['Error', error],
            [certificate.incomplete ? 'Incomplete' : 'Notes', notes.join(' ')],
          ]}
        />
        {rows.length > 0 && (
          <Table
            label={`Disks of certificate ${uuid}`}
            rows={rows}
            columns={{
              Disk: ({ name }) => <code>{name}</code>,
              Model: ({ manufacturer, model }) => [manufacturer, model].filter(Boolean).join(' '),
              Serial: ({ serial }) => <code className="nowrap">{serial}</code>,
              Result: ({ outcome }) => outcome,
              Method: ({ how }) => <span className="prose">{how}</span>,
            }}
          />
        )}
      </div>
    </Card>
  );
}

function Certificates({ all }: { all: Certificate[] }): ReactNode {
  const [shown, foot] = useFirst(all, 10);
  if (all.length === 0)
    return (
      <EmptyCard icon={Eraser} title="No erase is on record">
        Each erase gets a signed certificate, with the serial number of each disk and the method.
      </EmptyCard>
    );
  return (
    <div className="stack">
      {shown.map((certificate) => (
        <CertificateCard key={certificate.uuid} certificate={certificate} />
      ))}
      {foot}
    </div>
  );
}

export function Erasures({ node }: NodeProps): ReactNode {
  const query = useOfNode(node, 'erasures', async ({ certificates }) =>
    (await certificates.list({ node: node.uuid })).reverse(),
  );
  return <Loaded query={query}>{(all) => <Certificates all={all} />}</Loaded>;
}
