import type { Command } from 'commander';
import { sleep } from '../base/clock.ts';
import { type ServiceFlags, withServiceFlags } from './service-flags.ts';

/** Resolves at the first SIGINT or SIGTERM. A second one ends the process at once. */
function stopSignal(): Promise<null> {
  return new Promise((resolve) => {
    const stop = (): void => {
      process.off('SIGINT', stop).off('SIGTERM', stop);
      resolve(null);
    };
    process.on('SIGINT', stop).on('SIGTERM', stop);
  });
}

export function addServeCommand(program: Command): void {
  withServiceFlags(program.command('serve').description('run the service'))
    .option('--listen <HOST:PORT>', "the API's address", '127.0.0.1:6385')
    .action(async (flags: ServiceFlags & { listen: string }) => {
      const stopped = stopSignal();
      const earlyPort = await (await import('../server/early-port.ts')).takePortEarly(flags.listen);
      const { startService } = await import('../server/index.ts');
      // A start can hang on its database, and is safe to cut short.
      const service = await Promise.race([startService({ ...flags, earlyPort }), stopped.then(() => sleep(3000))]);
      if (!service) process.exit(0);
      console.log(`Wrought is listening on ${service.url}, and for machines on ${service.machinesUrl}`);
      const failure = await Promise.race([stopped, service.failed]);
      await service.close();
      if (failure) throw new Error(failure);
      process.exit(0);
    });
}
