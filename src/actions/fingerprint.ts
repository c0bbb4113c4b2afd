/**
 * Ties an action to the plan that was shown. A fingerprint is TENANCY-PLAN: a digest of who has the machine, and one of
 * all that the plan would do to it. An action that was neither shown nor confirmed stores only the first.
 */
import { hash } from 'node:crypto';
import canonicalize from 'canonicalize';
import { maskSecrets } from '../base/redact.ts';
import type { Node } from '../model/node.ts';
import { type PlannedStep, stepId } from '../model/operation.ts';

export const unmaskedDigest = (value: unknown): string => hash('sha256', canonicalize(value) ?? '').slice(0, 20);

// Secrets are masked first, since a caller sees the digest and could test guesses against it.
export const digest = (value: unknown): string => unmaskedDigest(maskSecrets(value));

export const tenancyOf = ({ tenant_since, instance_uuid, lessee, owner }: Node): string =>
  digest([tenant_since, instance_uuid, lessee, owner]);

export const stepDigest = (step: PlannedStep): string => digest([stepId(step), step.args, step.child ?? null]);

export const isWhole = (fingerprint: string): boolean => fingerprint.includes('-');

export const sameTenancy = (fingerprint: string, node: Node): boolean => fingerprint.split('-')[0] === tenancyOf(node);
