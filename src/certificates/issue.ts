/**
 * The only writer of certificates and of their signing keys.
 *
 * Guarantees:
 * - A certificate is written once, and nothing changes or deletes it, not even the deletion of its node.
 * - A public key is never deleted, so old certificates still verify after the private key was lost.
 */
import { createHash, createPrivateKey, generateKeyPairSync, type KeyObject } from 'node:crypto';
import { timestamp } from '../base/clock.ts';
import { isObject } from '../base/json.ts';
import type { CertifiedMachine } from '../model/certificate.ts';
import { realSerial } from '../model/machine-identity.ts';
import type { Readers, Transaction } from '../store/store.ts';
import { signed } from './signature.ts';
import { type Erase, statementOf } from './statement.ts';

export const ownKeys = { private_key: { not: null } } as const;

export async function storedKey({ signingKeys }: Readers): Promise<KeyObject | undefined> {
  const newest = await signingKeys.newest(ownKeys);
  return newest?.private_key ? createPrivateKey(newest.private_key) : undefined;
}

/** Creates a key if none can be read. */
export async function signingKey(tx: Transaction): Promise<KeyObject> {
  const stored = await storedKey(tx);
  if (stored) return stored;
  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  await tx.signingKeys.insert({
    public_key: publicKey.export({ type: 'spki', format: 'pem' }).toString(),
    private_key: privateKey.export({ type: 'pkcs8', format: 'pem' }).toString(),
  });
  return privateKey;
}

/** The same erase always gets the same UUID (version 8), which keeps it from being certified twice. */
export function certificateUuid(erase: string): string {
  const hex = createHash('sha256').update(erase).digest('hex');
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, '$1-$2-8$3-8$4-$5');
}

/** A serial number as the `serials` column holds it. */
export const serialEntry = (serial: string): string => `\n${serial.trim().replaceAll('\n', ' ').toLowerCase()}\n`;

/** From an inventory's `system_vendor`. A filler such as "To be filled by O.E.M." is no serial number. */
export function machineIn(vendor: unknown): CertifiedMachine {
  const at = (key: string): string | null => {
    const value = isObject(vendor) ? vendor[key] : null;
    return (typeof value === 'string' && value.trim().slice(0, 255)) || null;
  };
  const serial = realSerial(at('serial_number')) && at('serial_number');
  return { manufacturer: at('manufacturer'), model: at('product_name'), serial, uuid: at('system_uuid') };
}

/** Does nothing if this erase has its certificate already. */
export async function issue(tx: Transaction, erase: Erase, key: KeyObject): Promise<void> {
  if ((await tx.certificates.count({ uuid: erase.uuid })) > 0) return;
  const certificate = signed(statementOf(erase, timestamp()), key);
  const { uuid, node, machine, disks, raid_drives } = certificate;
  await tx.certificates.insert({
    uuid,
    node_uuid: node.uuid,
    node_name: node.name,
    owner: node.owner,
    serials: [machine, ...disks, ...raid_drives].map(({ serial }) => (serial ? serialEntry(serial) : '')).join(''),
    document: JSON.stringify(certificate),
  });
}
