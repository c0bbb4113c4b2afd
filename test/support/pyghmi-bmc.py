"""pyghmi's IPMI server in front of a lab machine. It prints `get power` or `set boot pxe`, and reads the answer.

Arguments: the port, and the password.
"""
import sys

from pyghmi.ipmi import bmc

LAB_NAMES = {'network': 'pxe', 'hd': 'default', 'optical': 'cdrom', 'default': 'none'}


def ask(line):
    print(line, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        sys.exit(0)
    return answer.strip().split(':')[-1]


class LabBmc(bmc.Bmc):
    def get_power_state(self):
        return int(ask('get power'))

    def power_on(self):
        ask('set power 1')

    def power_off(self):
        ask('set power 0')

    def power_reset(self):
        ask('set reset 1')

    def power_shutdown(self):
        ask('set shutdown 1')

    def get_boot_device(self):
        shown = ask('get boot')
        return next(name for name, lab in LAB_NAMES.items() if lab == shown)

    def set_boot_device(self, device):
        ask('set boot ' + LAB_NAMES[device])

    def handle_raw_request(self, request, session):
        # The test sees each chassis request first. It lets it pass, drops it, or answers with a code and data.
        if request['netfn'] != 0:
            return super().handle_raw_request(request, session)
        verdict = ask('see ' + bytes([request['command'], *request['data']]).hex())
        if verdict == 'pass':
            return super().handle_raw_request(request, session)
        if verdict != 'drop':
            code, *data = bytes.fromhex(verdict)
            session.send_ipmi_response(code=code, data=data)


server = LabBmc({'admin': sys.argv[2]}, port=int(sys.argv[1]), address='127.0.0.1')
print('ready', flush=True)
server.listen()
