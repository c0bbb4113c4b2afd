// Which records are copied to Swift. services/swift-copies.ts does the copying.
import type { Settings } from './settings/index.ts';

/** The kind of the job. Wake it, with the node's UUID, in the transaction that changes such a record. */
export const swiftJobKind = 'swift';

/** The container for each kind of record; undefined where it is not copied. */
export const swiftContainers = (
  settings: Settings,
): Record<'inventory' | 'configDrive' | 'logs', string | undefined> => ({
  inventory: settings['inventory.data_backend'] === 'swift' ? settings['inventory.swift_data_container'] : undefined,
  configDrive: settings['deploy.configdrive_use_object_store']
    ? settings['conductor.configdrive_swift_container']
    : undefined,
  logs:
    settings['agent.deploy_logs_storage_backend'] === 'swift'
      ? settings['agent.deploy_logs_swift_container']
      : undefined,
});

export const copiesToSwift = (settings: Settings): boolean => Object.values(swiftContainers(settings)).some(Boolean);
