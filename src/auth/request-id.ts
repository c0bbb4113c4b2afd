import type { IncomingHttpHeaders } from 'node:http';

/** OpenStack's services pass one id along a whole chain of calls, and take it only in this form. */
export function requestIdOf({ headers, id }: { headers: IncomingHttpHeaders; id: string }): string {
  const sent = headers['x-openstack-request-id'];
  return typeof sent === 'string' && /^req-[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/.test(sent) ? sent : id;
}
