import type { Logger } from '../base/log.ts';
import type { Drivers } from '../interfaces/drivers.ts';
import type { Images } from '../interfaces/images.ts';
import type { Cloud, KeystoneSignIn } from '../interfaces/openstack.ts';
import type { Credential } from '../model/caller.ts';
import type { Reach } from '../model/placement.ts';
import type { Settings } from '../model/settings/index.ts';
import type { Store, Transaction } from '../store/store.ts';

/** What use cases work with. A use case is a function of the app, the caller and its own arguments. */
export interface App {
  store: Store;
  drivers: Drivers;
  images: Images;
  cloud: Cloud;
  settings: Settings;
  log: Logger;
  dataDir: string;
  /** Whether the htpasswd file still has the line that a caller signed in with. */
  passwordHolds: (credential: Credential) => boolean;
  keystone: KeystoneSignIn | undefined;
  /** The conductor in this process. */
  conductor: Reach & { hostname: string };
}

/** An app whose use cases join `tx`, so that a request and the record of it are stored together or not at all. */
export function within(app: App, tx: Transaction): App {
  const join: Store['transaction'] = (work) => work(tx);
  const { events, leases, vault } = app.store;
  const joined = { events, leases, vault, transaction: join, urgentTransaction: join };
  // The cast is safe: the tables come from `tx`, and the missing members only start and stop the service.
  return { ...app, store: Object.create(tx, Object.getOwnPropertyDescriptors(joined)) as Store };
}
