// The method `keystone`: asks Keystone about each token, and keeps its answer for a while.
//
// Guarantees:
// - A caller gets in only if Keystone accepted the token within keystone_authtoken.token_cache_time. If Keystone is
//   needed and can't be asked, the answer is 503.
// - A token stops working at its expiry, unless a service vouches for it with a token of its own.
import { realNow } from '../../base/clock.ts';
import type { Logger } from '../../base/log.ts';
import { messageOf } from '../../base/text.ts';
import type { KeystoneSignIn } from '../../interfaces/openstack.ts';
import { type Caller, roles as knownRoles } from '../../model/caller.ts';
import { forbidden, Refusal } from '../../model/errors.ts';
import type { Settings } from '../../model/settings/index.ts';
import { tokenCheckerOf } from '../../model/settings/openstack.ts';
import { openKeystone } from '../../openstack/keystone.ts';
import type { TokenDetails } from '../../openstack/session.ts';
import { pathFits } from './access-rules.ts';
import { followPolicy } from './policy-files.ts';
import { rightsOf, type SitePolicy } from './site-policy.ts';

export interface KeystoneRequest {
  token: string;
  serviceToken: string | undefined;
  method: string;
  url: string;
  requestId: () => string;
}

export interface KeystoneMethod extends KeystoneSignIn {
  verify(request: KeystoneRequest): Promise<Caller>;
  challenge: string;
  close(): void;
}

interface Verdict {
  details: TokenDetails;
  /** In lower case. */
  roles: string[];
  expiresAt: number;
  /** On performance.now(), so that setting the clock back keeps no revoked token alive. */
  keptUntil: number;
  made?: { caller: Caller; under: SitePolicy };
}

const mostKept = 10_000;
const refused = (why: string): Refusal => new Refusal('unauthenticated', why);

function callerOf(
  { details, roles, expiresAt }: Verdict,
  token: string,
  settings: Settings,
  policy: SitePolicy,
): Caller {
  const { user, project, domain, system } = details;
  if (!project && !system?.all)
    throw forbidden(
      `The token is ${domain ? 'for a domain' : 'unscoped'}. Get one for a project, or with system scope.`,
    );
  const caller: Caller = {
    user: user.domain.id === 'default' ? user.name : `${user.name}@${user.domain.name}`,
    project: project?.id ?? null,
    roles: knownRoles.filter((role) => roles.includes(role)),
    expiresAt,
    credential: 'keystone',
    keystoneToken: token,
  };
  const facts = {
    user_id: user.id,
    user_domain_id: user.domain.id,
    project_id: project?.id,
    project_name: project?.name,
    project_domain_id: project?.domain.id,
    system_scope: project ? undefined : 'all',
    is_admin_project: details.is_admin_project === false ? 'False' : 'True',
    is_public_api: 'False',
  };
  const inServiceProject =
    settings.rbac_service_role_elevated_access && project?.name === settings.rbac_service_project_name;
  return { ...caller, rights: rightsOf(policy, { facts, roles, inServiceProject }, caller) };
}

export async function openKeystoneMethod(settings: Settings, log: Logger): Promise<KeystoneMethod> {
  const keystone = openKeystone(settings);
  const own = tokenCheckerOf(settings);
  const publicUrl = settings['keystone_authtoken.www_authenticate_uri'] ?? own.auth_url;
  const ourType = settings['keystone_authtoken.service_type'] ?? 'baremetal';
  const serviceRoles = settings['keystone_authtoken.service_token_roles'].map((role) => role.toLowerCase());
  const kept = new Map<string, Verdict>();
  const pending = new Map<string, Promise<Verdict | undefined>>();
  let policy: SitePolicy;
  const stopFollowing = await followPolicy(settings, log, (read) => (policy = read));

  /** The cause names our own user and addresses, so only the log has it. */
  async function asking<T>(requestId: string, work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      log.error({ request: requestId }, messageOf(error));
      const message = `Keystone is not available, so nobody can sign in. The log has the cause, under ${requestId}.`;
      throw new Refusal('unavailable', message, { retryAfterSeconds: 5 });
    });
  }

  async function fetchVerdict(token: string, allowExpired: boolean, requestId: string): Promise<Verdict | undefined> {
    const keptUntil = performance.now() + settings['keystone_authtoken.token_cache_time'] * 1000;
    const details = await asking(requestId, keystone.validate(token, allowExpired, requestId));
    kept.delete(token);
    if (!details) return undefined;
    const roles = (details.roles ?? []).map(({ name }) => name.toLowerCase());
    const verdict = { details, roles, expiresAt: Date.parse(details.expires_at), keptUntil };
    for (const [oldest, each] of kept) {
      if (kept.size < mostKept && each.keptUntil > performance.now()) break;
      kept.delete(oldest);
    }
    kept.set(token, verdict);
    return verdict;
  }

  /** Concurrent requests with the same token share one call to Keystone. */
  function ask(token: string, allowExpired: boolean, requestId: string): Promise<Verdict | undefined> | undefined {
    // Keystone's web server would refuse a longer header, which would look like an outage.
    if (!/^[!-~]{1,4096}$/.test(token)) return undefined;
    const key = `${allowExpired} ${token}`;
    if (!pending.has(key))
      pending.set(
        key,
        fetchVerdict(token, allowExpired, requestId).finally(() => pending.delete(key)),
      );
    return pending.get(key);
  }

  function recall(token: string): Verdict | undefined {
    const verdict = kept.get(token);
    return verdict && performance.now() < verdict.keptUntil ? verdict : undefined;
  }

  /** The token of a service that acts for the user, if it has a role that counts. */
  async function voucherOf(token: string, requestId: string): Promise<Verdict | undefined> {
    const verdict = recall(token) ?? (await ask(token, false, requestId));
    if (!verdict || !(verdict.expiresAt > realNow())) throw refused('Keystone does not accept the X-Service-Token.');
    if (verdict.roles.some((role) => serviceRoles.includes(role))) return verdict;
    if (!settings['keystone_authtoken.service_token_roles_required']) return undefined;
    throw refused(`The X-Service-Token needs the role ${serviceRoles.join(' or ')}.`);
  }

  return {
    challenge: `Keystone uri="${publicUrl}"`,
    async verify({ token, serviceToken, method, url, requestId }) {
      const voucher = serviceToken ? await voucherOf(serviceToken, requestId()) : undefined;
      const verdict = recall(token) ?? (await ask(token, voucher !== undefined, requestId()));
      if (!verdict || !((voucher ?? verdict).expiresAt > realNow()))
        throw refused('Keystone does not accept the token: it is unknown, expired or revoked. Get a new one.');
      const rules = voucher ? undefined : verdict.details.application_credential?.access_rules;
      if (rules) {
        const [path = ''] = url.split('?');
        if (!rules.some((rule) => rule.service === ourType && rule.method === method && pathFits(rule.path, path)))
          throw refused(`The application credential has no access rule for ${ourType}, ${method} and this path.`);
      }
      if (verdict.made?.under !== policy)
        verdict.made = { caller: callerOf(verdict, token, settings, policy), under: policy };
      const { caller } = verdict.made;
      return voucher ? { ...caller, expiresAt: Math.max(verdict.expiresAt, voucher.expiresAt) } : caller;
    },
    tokenHolds: async (token, requestId) => (recall(token) ?? (await ask(token, true, requestId))) !== undefined,
    signIn: (form, requestId) => asking(requestId, keystone.signIn(form, requestId)),
    close() {
      stopFollowing();
      keystone.close();
    },
  };
}
