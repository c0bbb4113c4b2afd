import { it } from 'vitest';
import { expectToSurviveFuzz } from '../support/fuzz/run.ts';

it('answers made-up requests to every route without a 500, and leaks no secret', async () => {
  await expectToSurviveFuzz({ seed: 1, rounds: 2 });
});
