"""Runs the plugin's API tests whose names hold the first argument, and prints a line for each."""
import sys
import unittest

PACKAGE = 'ironic_tempest_plugin.tests.api'


class Lines(unittest.TestResult):
    passed = 0

    def say(self, verdict, test):
        print(verdict, test.id().replace(PACKAGE + '.', '').partition('[')[0], flush=True)

    def addSuccess(self, test):
        self.passed += 1
        self.say('pass', test)

    def addSkip(self, test, reason):
        super().addSkip(test, reason)
        self.say('skip', test)

    def addError(self, test, error):
        super().addError(test, error)
        self.say('fail', test)
        print(test.id(), self.errors[-1][1], file=sys.stderr)

    addFailure = addError


loader = unittest.TestLoader()
loader.testNamePatterns = [f'*{sys.argv[1]}*']
result = Lines()
loader.discover(PACKAGE).run(result)
print(f'{result.passed} passed, {len(result.errors)} failed, {len(result.skipped)} skipped')
sys.exit(0 if result.passed and not result.errors else 1)
