import { expect, test } from 'vitest';
import { failedOperation, sampleOperation } from '../../test/support/records.ts';
import { undoableRebuilds } from './failed-rebuild.ts';
import { type Operation, type PlannedStep, plannedStep } from './operation.ts';

const ran = (id: string, outcome: 'done' | 'failed' = 'failed'): PlannedStep => ({
  ...plannedStep('deploy', id),
  ran: { from: 1, to: 2, outcome },
});
const onAgent = (id: string): PlannedStep => ({ ...ran(id), inBand: { abortable: true, rebootAfter: false } });
const failed = (verb: Operation['verb'], ...steps: PlannedStep[]) => failedOperation({ verb, goal: 'active', steps });
const succeeded = (verb: Operation['verb']) => sampleOperation({ verb, goal: 'active', status: 'succeeded' });

const deployed = succeeded('deploy');
const badImage = failed('rebuild', ran('deploy.check_image'), plannedStep('deploy', 'deploy.write_image'));
const halfWritten = failed('rebuild', ran('deploy.check_image', 'done'), ran('deploy.write_image'));

// Operations are newest first.
test.each<[string, Operation[], number]>([
  ['the image failed its check', [badImage, deployed], 1],
  ['the agent never came', [failed('rebuild', ran('core.boot_agent')), deployed], 1],
  ['two rebuilds wrote nothing', [badImage, badImage, deployed], 2],
  ['the second try was a deploy', [failed('deploy', ran('deploy.check_image')), badImage, deployed], 2],
  ['the tenant was adopted', [badImage, succeeded('adopt')], 1],
  ['the tenant was imported, with no history', [badImage], 1],
  ['the power was changed since', [sampleOperation({ verb: 'power', status: 'succeeded' }), badImage, deployed], 1],
  ['what an earlier try wrote was mended by a good rebuild', [badImage, succeeded('rebuild'), halfWritten], 1],
  ['the image was half written', [halfWritten, deployed], 0],
  ['the image was written', [failed('rebuild', ran('deploy.write_image', 'done'), ran('deploy.boot_instance'))], 0],
  ['an earlier try wrote', [badImage, halfWritten, deployed], 0],
  ['a RAID step ran', [failed('rebuild', ran('raid.apply_configuration')), deployed], 0],
  ['the agent erased', [failed('rebuild', onAgent('deploy.erase_devices_metadata')), deployed], 0],
  ["a site's step ran", [failed('rebuild', onAgent('deploy.site_install')), deployed], 0],
  ['it was the first deploy', [failed('deploy', ran('deploy.check_image')), succeeded('provide')], 0],
  ['it was a rebuild of a failed first deploy', [badImage, failed('deploy'), succeeded('provide')], 0],
  ['it was a rebuild after a failed teardown', [badImage, failed('undeploy'), deployed], 0],
  ['nothing is known', [], 0],
])('%s', (_name, operations, undoable) => {
  expect(undoableRebuilds({ provision_state: 'deploy failed' }, operations)).toHaveLength(undoable);
});

test.each(['active', 'deploying', 'error'] as const)('there is nothing to undo in %s', (provision_state) => {
  expect(undoableRebuilds({ provision_state }, [badImage, deployed])).toEqual([]);
});
