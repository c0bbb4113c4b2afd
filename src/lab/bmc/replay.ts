// A recorded BMC, over Redfish.
import { isObject } from '../../base/json.ts';
import type { Player } from '../kit/player.ts';
import { type BmcReply, type BmcRequest, problem } from './exchange.ts';

export const replaying =
  (play: Player) =>
  ({ method, path, endsInSlash, query, body }: BmcRequest): BmcReply => {
    const recorded = play({ method, path: `${path}${endsInSlash ? '/' : ''}?${query.toString()}`, body });
    if (!recorded) return problem(404, 'ResourceMissingAtURI', `The recording has no such ${method} of ${path}.`);
    const { status, headers, answer } = recorded;
    return { status, headers, body: isObject(answer) ? answer : undefined };
  };
