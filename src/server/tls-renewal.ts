// Follows a listener's certificate files, so that a renewal needs no restart.
//
// Guarantee: files that do not work, such as a new certificate beside the old key, never replace those in use.
import { isDeepStrictEqual } from 'node:util';
import { type Listener, type ListenerTls, tlsOptions } from '../api/guards/listener-options.ts';
import { realInterval } from '../base/clock.ts';
import { messageOf } from '../base/text.ts';
import type { App } from '../services/app.ts';

// Kubernetes swaps a link to the files' folder, which a watch on the files would miss.
const lookEveryMs = 1000;

/** Calls `use` with each new set of files. `inUse` is null for a listener without TLS. Returns a function that stops. */
export function followRenewals(
  { settings, log }: Pick<App, 'settings' | 'log'>,
  listener: Listener,
  inUse: ListenerTls | null,
  use: (renewed: ListenerTls) => void,
): () => void {
  if (!inUse) return () => {};
  let reported: string | undefined;
  const timer = realInterval(() => {
    try {
      const found = tlsOptions(settings, listener);
      reported = undefined;
      if (!found || isDeepStrictEqual(found, inUse)) return;
      use(found);
      inUse = found;
      log.info({ listener }, 'The renewed certificate files are in use');
    } catch (error) {
      if (messageOf(error) === reported) return;
      reported = messageOf(error);
      log.warn({ listener, error: reported }, 'The certificate files do not work, so the earlier ones stay in use');
    }
  }, lookEveryMs);
  return () => clearInterval(timer);
}
