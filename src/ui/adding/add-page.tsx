import { FileSpreadsheet, Server, ShieldOff } from 'lucide-react';
import type { ReactNode } from 'react';
import { Segments } from '../kit/controls.tsx';
import { EmptyCard, Page } from '../kit/layout.tsx';
import { useUrlState } from '../kit/url-state.ts';
import { useSession } from '../session/session.ts';
import { MachineForm } from './machine-form.tsx';
import { SheetUpload } from './sheet.tsx';
import { mayAdd } from './welcome.tsx';

const ways = [
  { value: '', label: 'One machine', icon: Server },
  { value: 'sheet', label: 'From a sheet', icon: FileSpreadsheet },
];

export function AddPage(): ReactNode {
  const [{ from }, setUrl] = useUrlState<'from'>();
  return (
    <Page title="Add machines" back={['/', 'Fleet']}>
      {mayAdd(useSession()) ? (
        <>
          <Segments label="Way" options={ways} value={from ?? ''} onChange={(value) => setUrl({ from: value })} />
          {from === 'sheet' ? <SheetUpload /> : <MachineForm />}
        </>
      ) : (
        <EmptyCard icon={ShieldOff} title="Your role cannot add machines">
          That takes an administrator.
        </EmptyCard>
      )}
    </Page>
  );
}
