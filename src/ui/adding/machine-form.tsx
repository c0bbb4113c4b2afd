import { useMutation, useQuery } from '@tanstack/react-query';
import { Link, useNavigate } from '@tanstack/react-router';
import { PlugZap, Plus, ShieldCheck } from 'lucide-react';
import { type ReactNode, useEffect, useState } from 'react';
import { Button, Check, Field, submitting, useFields } from '../kit/controls.tsx';
import { wordsIn } from '../kit/format.ts';
import { Card } from '../kit/layout.tsx';
import { useSending } from '../kit/sending.ts';
import { ErrorNotice, Notice } from '../kit/status.tsx';
import { useFleetNode } from '../live/live.ts';
import { useSession } from '../session/session.ts';
import { DriverFields, type DriverValues } from './driver-fields.tsx';
import { ProbeView } from './probe-view.tsx';

const filledIn = (values: DriverValues, prefix = ''): DriverValues =>
  Object.fromEntries(Object.entries(values).flatMap(([key, value]) => (value ? [[prefix + key, value]] : [])));

export function MachineForm(): ReactNode {
  const { client, may } = useSession();
  const navigate = useNavigate();
  const knowsDrivers = may('baremetal:driver:get');
  const { data: drivers = [] } = useQuery({
    queryKey: ['drivers'],
    queryFn: async () => (await client.records.list<{ name: string }>('drivers')).map(({ name }) => name),
    enabled: knowsDrivers,
  });
  const [chosen, setChosen] = useState<string>();
  const driver = chosen ?? (drivers.includes('redfish') ? 'redfish' : drivers[0]);
  const [row, boundTo] = useFields({ name: '', resource_class: '', rack: '', unit: '' });
  // A project's user may not list the drivers, and so enters the BMC with the same fields as a sheet.
  const [bmc, setBmc] = useState({ bmc: '', username: '', password: '' });
  const [info, setInfo] = useState<DriverValues>({});
  const [manage, setManage] = useState(true);

  const probing = useMutation({
    mutationFn: (driverInfo: DriverValues) =>
      client.probe({ driver, ...filledIn(bmc), driver_info: filledIn(driverInfo) }),
  });
  // MACs that a test found belong to that BMC, and are cleared when the BMC changes.
  const [tested, setTested] = useState<string[]>([]);
  const [typedMacs, setTypedMacs] = useState<string>();
  const mac = typedMacs ?? tested.join(', ');
  const test = (driverInfo: DriverValues): void =>
    probing.mutate(driverInfo, { onSuccess: ({ macs }) => setTested(macs) });
  function forgetTest(): void {
    probing.reset();
    setTested([]);
    setTypedMacs(
      wordsIn(typedMacs ?? '')
        .filter((each) => !tested.includes(each.toLowerCase()))
        .join(', ') || undefined,
    );
  }

  const adding = useSending(async (options) => {
    const rows = [{ driver, ...filledIn({ ...row, mac, ...bmc }), ...filledIn(info, 'driver_info.') }];
    // Enrolling would update an existing node of that name, but this form should only add.
    const trial = await client.enroll({ rows, dry_run: true });
    const known = trial.rows.find(({ action }) => action !== 'create');
    if (known)
      throw new Error(
        `There is already a node ${known.name ?? known.uuid}. Edit it on its own page, or choose another name.`,
      );
    return trial.mistakes.length > 0 ? trial : client.enroll({ rows, manage, shown: [] }, options);
  });
  const warnings = adding.data?.applied ? adding.data.warnings : [];
  const added = useFleetNode(adding.data?.rows[0]?.uuid ?? null)?.uuid;
  useEffect(() => {
    if (added && warnings.length === 0) void navigate({ to: '/nodes/$node', params: { node: added } });
  }, [added, warnings.length, navigate]);

  const mistakes = adding.data?.mistakes ?? [];
  const mistakeOf = (column: string): string | undefined => mistakes.find((each) => each.column === column)?.message;
  const unplaced = mistakes.filter(
    ({ column }) => !column || !(column in row || column === 'mac' || column.startsWith('driver_info.')),
  );
  const bound = (key: keyof typeof row) => ({ ...boundTo(key), mistake: mistakeOf(key) });
  const fingerprint = probing.data?.fingerprint;
  function trust(): void {
    const pinned = { ...info, redfish_fingerprint: fingerprint ?? '' };
    setInfo(pinned);
    test(pinned);
  }
  function change(values: DriverValues): void {
    // A trusted fingerprint belongs to the old address, so clear it when the address changes.
    const moved = values.redfish_address !== info.redfish_address;
    setInfo(moved ? { ...values, redfish_fingerprint: '' } : values);
    forgetTest();
  }
  function changeBmc(values: Partial<typeof bmc>): void {
    setBmc({ ...bmc, ...values });
    change(values.bmc === undefined ? info : {});
  }
  return (
    <form className="stack narrow" onSubmit={submitting(() => adding.mutate())}>
      <Card title="Its BMC">
        {driver && (
          <>
            <div className="row">
              <Field
                label="Driver"
                value={driver}
                options={drivers}
                onChange={(name) => {
                  setChosen(name);
                  change({});
                }}
              />
            </div>
            <DriverFields
              driver={driver}
              values={info}
              onChange={change}
              mistakeOf={(key) => mistakeOf(`driver_info.${key}`)}
            />
          </>
        )}
        {!knowsDrivers && (
          <div className="fields">
            <Field label="Address" required value={bmc.bmc} onChange={(value) => changeBmc({ bmc: value })} />
            <Field label="User name" value={bmc.username} onChange={(username) => changeBmc({ username })} />
            <Field
              label="Password"
              type="password"
              autoComplete="new-password"
              value={bmc.password}
              onChange={(password) => changeBmc({ password })}
            />
          </div>
        )}
        {probing.data && <ProbeView probe={probing.data} />}
        <ErrorNotice error={probing.error} />
        <div className="row">
          <Button icon={PlugZap} busy={probing.isPending} onClick={() => test(info)}>
            Test the BMC
          </Button>
          {fingerprint && (
            <Button icon={ShieldCheck} onClick={trust}>
              Trust this certificate
            </Button>
          )}
        </div>
      </Card>
      <Card title="The machine">
        <div className="fields">
          <Field label="Name" required placeholder="web-1" {...bound('name')} />
          <Field
            label="MAC addresses"
            hint="A test of the BMC fills them in, if it knows them."
            value={mac}
            mistake={mistakeOf('mac')}
            onChange={setTypedMacs}
          />
        </div>
        <div className="fields">
          <Field label="Class" hint="Allocations choose machines by it." {...bound('resource_class')} />
          <Field label="Rack" {...bound('rack')} />
          <Field label="Unit" {...bound('unit')} />
        </div>
      </Card>
      {unplaced.map(({ message }) => (
        <Notice key={message} tone="bad">
          {message}
        </Notice>
      ))}
      {mistakes.length > unplaced.length && <Notice tone="bad">Nothing was added. Mend the marked fields.</Notice>}
      <ErrorNotice error={adding.error} />
      {warnings.map(({ message }) => (
        <Notice key={message} tone="warn">
          {message}
        </Notice>
      ))}
      {added && warnings.length > 0 && (
        <div className="row">
          <strong className="grow">The machine was added.</strong>
          <Link to="/nodes/$node" params={{ node: added }} className="button primary">
            Open it
          </Link>
        </div>
      )}
      <div className="row">
        <span className="grow">
          <Check checked={manage} onChange={setManage}>
            Verify it at once
          </Check>
        </span>
        <Button
          type="submit"
          look="primary"
          icon={Plus}
          busy={adding.isPending || (adding.data?.applied && warnings.length === 0)}
          disabled={warnings.length > 0}
        >
          Add the machine
        </Button>
      </div>
    </form>
  );
}
