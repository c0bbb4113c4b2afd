"""Runs cli.txt through the `baremetal` command, in one process because it is slow to start.

A line is `[NAME = ]ARGUMENTS[ => PATTERN]`. It must succeed and print something that matches the pattern; with
` !> ` it must fail so. $NAME stands for what the line with that name printed.
"""
import contextlib
import io
import re
import shlex
import string
import sys

from ironicclient import shell

printed = {}
failures = 0
for line in open('cli.txt').read().splitlines():
    if not line or line.startswith('#'):
        continue
    name, arguments, arrow, pattern = re.fullmatch(
        r'(?:(\w+) = )?(.*?)(?: ([=!]>) (.*))?', string.Template(line).safe_substitute(printed)).groups()
    output = io.StringIO()
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
        try:
            status = shell.main(shlex.split(arguments))
        except SystemExit as end:
            status = end.code
    printed[name] = output.getvalue().strip()
    if bool(status) != (arrow == '!>') or not re.search(pattern or '', printed[name], re.DOTALL):
        failures += 1
        print(f'{line}\n  ended with {status}: {printed[name][-600:]}')
print('done')
sys.exit(1 if failures else 0)
