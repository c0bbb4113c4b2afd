// The package's only export: a typed client of the API, for Node and for browsers.

import { type ActionCalls, actionCalls } from './actions.ts';
import { type CertificateCalls, certificateCalls } from './certificates.ts';
import { type CertificationCalls, certificationCalls } from './certifications.ts';
import { type ClientOptions, type Connection, openConnection } from './connection.ts';
import { type ConsoleCalls, consoleCalls } from './console.ts';
import { type DiskCalls, diskCalls } from './disks.ts';
import { type EnrollCalls, enrollCalls } from './enroll.ts';
import { type EventCalls, eventCalls } from './events.ts';
import { type HostCalls, hostCalls } from './hosts.ts';
import { type NodeCalls, nodeCalls } from './nodes.ts';
import { type RecordCalls, recordCalls } from './records.ts';
import { type WebhookCalls, webhookCalls } from './webhooks.ts';

export type { Action, ActionRequest, ActionResult, ActionSummary, ActionVerb } from '../model/action.ts';
export type { Certificate, CertificateFilter, CertificateKey } from '../model/certificate.ts';
export type { Certification, CertificationCheck, CertificationPlan } from '../model/certification.ts';
export type { DisksView } from '../model/disks/view.ts';
export type { Enrollment, ExportFormat } from '../model/enrollment.ts';
export type { Explanation } from '../model/explanation.ts';
export type { Fleet, FleetNode, Selection } from '../model/fleet.ts';
export type { ApplyRequest, ApplyResult, Host, HostDeletionResult, HostSpec, HostStatus } from '../model/host.ts';
export type { OperationView, StepOffer } from '../model/operation-view.ts';
export type { ActionPlan, NodePlan } from '../model/plan.ts';
export type { LockStatus } from '../model/power-lock.ts';
export type { Probe, ProbeRequest } from '../model/probe.ts';
export type { WebhookFields, WebhookView } from '../model/webhook.ts';
export { ApiError, type ClientOptions } from './connection.ts';
export type { StreamEvent } from './events.ts';
export type { HistoryEntry, NodeDetail } from './nodes.ts';

export interface Client extends Connection, EnrollCalls {
  webhooks: WebhookCalls;
  nodes: NodeCalls;
  actions: ActionCalls;
  certificates: CertificateCalls;
  certifications: CertificationCalls;
  console: ConsoleCalls;
  disks: DiskCalls;
  events: EventCalls;
  hosts: HostCalls;
  records: RecordCalls;
}

export function createClient(options: ClientOptions): Client {
  const connection = openConnection(options);
  const events = eventCalls(connection);
  return {
    ...connection,
    ...enrollCalls(connection),
    webhooks: webhookCalls(connection),
    nodes: nodeCalls(connection),
    actions: actionCalls(connection, events),
    certificates: certificateCalls(connection),
    certifications: certificationCalls(connection),
    console: consoleCalls(connection),
    disks: diskCalls(connection),
    events,
    hosts: hostCalls(connection),
    records: recordCalls(connection),
  };
}
