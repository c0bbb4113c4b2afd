import type { Management } from '../interfaces/hardware.ts';
import { unknownDevice } from './kit/implementation.ts';

const devices = ['pxe', 'disk', 'cdrom'];

/** For a machine whose boot order the operator has set once and for all. */
export const noopManagement: Management = {
  supportedBootDevices: async () => devices,
  readBootDevice: async () => ({ device: 'pxe', persistent: true }),
  async setBootDevice(wanted) {
    if (devices.includes(wanted.device)) return wanted;
    throw unknownDevice(wanted.device, devices);
  },
};
