import { invalid } from '../../model/errors.ts';
import {
  certificationOf,
  certificationPolicy,
  planCertification,
  recordingOf,
  startCertification,
} from '../../services/certifications.ts';
import { flag, record } from '../kit/kinds.ts';
import { type Route, route } from '../kit/route.ts';

const common = { policy: certificationPolicy, ownerAware: true } as const;

export const certificationRoutes: Route[] = [
  route({
    ...common,
    method: 'GET',
    path: '/wrought/v1/nodes/:node/certification-plan',
    summary: 'Show what a certification would do to a node, or why it is refused',
    query: { raid: flag },
    handle: ({ app, caller, params, query }) => planCertification(app, caller, params.node, query),
  }),
  route({
    ...common,
    method: 'POST',
    path: '/wrought/v1/nodes/:node/certifications',
    summary: "Try every operation of a spare machine's BMC. The provision verb abort stops it",
    body: record({ confirm: flag, raid: flag, record: flag }),
    status: 202,
    async handle({ app, caller, params, body }) {
      if (body.confirm) return startCertification(app, caller, params.node, body);
      const { plan } = await planCertification(app, caller, params.node, body);
      throw invalid(`Nothing was changed. Send "confirm": true to go ahead. ${plan.join(' ')}`);
    },
    recover: ({ app, caller, params }) => certificationOf(app, caller, params.node, 'last'),
  }),
  route({
    ...common,
    method: 'GET',
    path: '/wrought/v1/nodes/:node/certifications/:certification',
    summary: 'Show the report of a certification, or of the `last` one',
    handle: ({ app, caller, params }) => certificationOf(app, caller, params.node, params.certification),
  }),
  route({
    ...common,
    method: 'GET',
    path: '/wrought/v1/nodes/:node/certifications/:certification/recording',
    summary: "Download a certification's exchange with the BMC, with secrets, serials and addresses replaced",
    handle: ({ app, caller, params }) => recordingOf(app, caller, params.node, params.certification),
  }),
];
