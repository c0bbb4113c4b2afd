import { isLoopback } from '../../base/loopback.ts';
import type { Settings } from '../../model/settings/index.ts';

/** Throws if the API would be open to anyone on the network. Call it before listening. */
export function checkListenAddress(settings: Settings, host: string): void {
  const signsIn = !settings.auth_strategy.includes('noauth') || settings['api.client_ca_file'] !== null;
  if (signsIn || isLoopback(host) || settings['api.allow_anyone_on_the_network_without_sign_in']) return;
  throw new Error(
    `Refusing to listen on ${host} without sign-in: anyone who reaches it could wipe every machine. ` +
      'Listen on loopback (127.0.0.1), or use --set auth_strategy=token and `wrought token create`. ' +
      'To accept the risk, set api.allow_anyone_on_the_network_without_sign_in=true.',
  );
}
