import { afterAll, beforeAll, expect } from 'vitest';
import { ask } from './http.ts';
import { openService, type ServiceOptions, type TestService } from './service.ts';

/** One service for all the tests of a file or suite, and short ways to call it. */
export function apiForSuite(options: () => ServiceOptions | Promise<ServiceOptions> = () => ({})) {
  let service: TestService;
  beforeAll(async () => {
    service = await openService(await options());
  });
  afterAll(() => service?.close());

  const call = (method: string, path: string, body?: unknown, headers?: Record<string, string>) =>
    ask(service.url, method, path, body, headers);

  /** Insists on success, and returns the body. */
  async function ok(...request: Parameters<typeof call>) {
    const reply = await call(...request);
    expect(reply.status, reply.fault).toBeLessThan(300);
    return reply.body;
  }

  const reaches = (node: string, fields: object) => expect.poll(() => ok('GET', node)).toMatchObject(fields);

  /** A fake node in that state, as its path. */
  async function node(fields: object = {}, state: 'enroll' | 'available' | 'active' = 'enroll') {
    const path = `/v1/nodes/${(await ok('POST', '/v1/nodes', { driver: 'fake-hardware', ...fields })).uuid}`;
    const steps = [
      ['manage', 'manageable'],
      ['provide', 'available'],
      ['deploy', 'active'],
    ];
    for (const [target, provision_state] of steps.slice(0, { enroll: 0, available: 2, active: 3 }[state])) {
      await ok('PUT', `${path}/states/provision`, { target });
      await reaches(path, { provision_state });
    }
    return path;
  }

  return { call, ok, reaches, node, service: () => service };
}
