import { timestamp, toWallTime } from '../../base/clock.ts';
import { pick } from '../../base/json.ts';
import { maskForReaders } from '../../base/masking.ts';
import type { Node } from '../../model/node.ts';
import { type Operation, stepId } from '../../model/operation.ts';
import type { OperationView } from '../../model/operation-view.ts';
import { shownArgs } from '../../model/progress.ts';
import { agentLogsOf, operationsOf } from '../../services/node-records.ts';
import { nodes } from '../../services/nodes.ts';
import { integer, readValue, uuid } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const reading = { method: 'GET', policy: 'baremetal:node:history:get', ownerAware: true } as const;
const time = (ms: number | null | undefined): string | null => (ms ? timestamp(ms) : null);

function operationView(node: Node, operation: Operation, hasLogs: boolean): OperationView {
  const { cursor, attempt, status } = operation;
  const unended = (index: number): 'pending' | 'running' | 'interrupted' =>
    index > cursor ? 'pending' : status === 'running' ? 'running' : 'interrupted';
  return {
    ...pick(operation, ['uuid', 'verb', 'status', 'goal', 'user', 'project', 'created_at', 'finished_at']),
    error: operation.failure?.message ?? null,
    activity: status === 'running' ? attempt.note : null,
    has_agent_logs: hasLogs,
    steps: operation.steps.map((step, index) => ({
      id: stepId(step),
      phase: step.phase,
      args: maskForReaders(shownArgs(node, operation.facts, step)),
      status: step.ran?.outcome ?? unended(index),
      started_at: time(
        step.ran?.from ?? (index === cursor && attempt.startedAt ? toWallTime(attempt.startedAt) : null),
      ),
      ended_at: time(step.ran?.to),
    })),
  };
}

export const operationRoutes: Route[] = [
  route({
    ...reading,
    path: '/wrought/v1/nodes/:node/operations',
    summary: "List a node's operations with their steps, newest first",
    query: { limit: integer(1, 200) },
    async handle({ app, caller, params, query }) {
      const node = await nodes.get(app, caller, params.node, reading.policy);
      return {
        operations: (await operationsOf(app, node, query.limit ?? 20)).map((each) => operationView(node, ...each)),
      };
    },
  }),
  route({
    ...reading,
    path: '/wrought/v1/nodes/:node/operations/:operation/agent-logs',
    summary: "Download the agent's logs of an operation, as a gzipped tar archive",
    async handle({ app, caller, params, reply }) {
      const node = await nodes.get(app, caller, params.node, reading.policy);
      const operation = readValue(uuid, params.operation, 'operation');
      const archive = await agentLogsOf(app, node, operation);
      reply.type('application/gzip').header('content-disposition', `attachment; filename="${operation}.tar.gz"`);
      return reply.send(archive);
    },
  }),
];
