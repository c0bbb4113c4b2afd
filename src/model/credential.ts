import { wallNow } from '../base/clock.ts';
import type { Token } from './resources.ts';

export function tokenState(grant: Token): 'active' | 'expired' | 'revoked' {
  if (grant.revoked_at !== null) return 'revoked';
  return grant.expires_at === null || Date.parse(grant.expires_at) > wallNow() ? 'active' : 'expired';
}
