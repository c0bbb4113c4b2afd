// Ends a run with one plain line, for programs that read its output.
import type { Reporter, TestModule } from 'vitest/node';

export default class Summary implements Reporter {
  onTestRunEnd(modules: readonly TestModule[], errors: readonly unknown[]) {
    const states = modules.flatMap((module) => [...module.children.allTests()].map((test) => test.result().state));
    const count = (state: string) => states.filter((each) => each === state).length;
    const brokenFiles = modules.filter(
      (module) => module.state() === 'failed' && [...module.children.allTests('failed')].length === 0,
    );
    const line = `${count('passed')} passed, ${count('failed') + brokenFiles.length + errors.length} failed, ${count('skipped')} skipped`;
    process.once('exit', () => console.log(line));
  }
}
