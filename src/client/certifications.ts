import type { Recording } from '../base/recording.ts';
import type { Certification, CertificationOptions, CertificationPlan } from '../model/certification.ts';
import { type CallOptions, type Connection, path } from './connection.ts';

export interface CertificationCalls {
  /** Changes nothing. It throws if the node is not spare. */
  plan(node: string, options?: CallOptions & CertificationOptions): Promise<CertificationPlan>;
  /** Tries every operation of the node's BMC. Show `plan` to a person first. */
  start(node: string, options?: CallOptions & CertificationOptions): Promise<Certification>;
  /** `uuid` may be "last". */
  get(node: string, uuid: string, options?: CallOptions): Promise<Certification>;
  recording(node: string, uuid: string, options?: CallOptions): Promise<Recording>;
}

export function certificationCalls({ request }: Connection): CertificationCalls {
  return {
    plan: async (node, { signal, raid } = {}) =>
      request('GET', path`/wrought/v1/nodes/${node}/certification-plan`, { signal, query: { raid } }),
    start: async (node, { raid, record, ...options } = {}) =>
      request('POST', path`/wrought/v1/nodes/${node}/certifications`, {
        ...options,
        body: { confirm: true, raid, record },
      }),
    get: async (node, uuid, options) => request('GET', path`/wrought/v1/nodes/${node}/certifications/${uuid}`, options),
    recording: async (node, uuid, options) =>
      request('GET', path`/wrought/v1/nodes/${node}/certifications/${uuid}/recording`, options),
  };
}
