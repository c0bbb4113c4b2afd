import type { ReactNode } from 'react';
import type { Probe, ProbeCheck, ProbeStage } from '../../model/probe.ts';
import { FindingList } from '../kit/findings.tsx';
import type { Tone } from '../kit/status.tsx';

const tones: Record<ProbeCheck['result'], Tone> = { passed: 'good', warning: 'warn', failed: 'bad', skipped: 'idle' };
const subjects: Record<ProbeStage, string> = {
  settings: 'Settings',
  reach: 'Network',
  tls: 'TLS',
  'sign-in': 'Sign-in',
  system: 'System',
  macs: 'MAC addresses',
};

export function ProbeView({ probe }: { probe: Probe }): ReactNode {
  return (
    <div role="status" className="plan padded stack tight">
      <h3>{probe.ok ? 'The BMC works' : 'The BMC cannot be used yet'}</h3>
      <FindingList
        of={probe.checks.map(({ name, result, message }) => ({
          tone: tones[result],
          subject: subjects[name],
          message,
        }))}
      />
    </div>
  );
}
