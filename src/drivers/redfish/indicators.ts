// The locator LEDs. Newer BMCs have a boolean where older ones have three states.
import type { Json } from '../../base/json.ts';
import type { Indicator, IndicatorState, Management } from '../../interfaces/hardware.ts';
import { invalid } from '../../model/errors.ts';
import { setProperty } from '../../protocols/redfish/property.ts';
import { lastSegment, type Resource, textAt } from '../../protocols/redfish/resource.ts';
import { chassisOf, type Machine } from '../../protocols/redfish/system.ts';
import type { RedfishAccess } from './access.ts';

interface Led {
  indicator: Indicator;
  resource: Resource;
  state: IndicatorState;
}

const ledValues = { blinking: 'Blinking', off: 'Off', on: 'Lit', unknown: 'Unknown' } as const;
const ledStates = ['blinking', 'off', 'on'] as const;

function lightOf(component: string, resource: Resource | undefined): Led[] {
  if (!resource) return [];
  const name = textAt(resource.body, 'UUID') ?? lastSegment(resource.path);
  const light = (states: readonly IndicatorState[], state: IndicatorState): Led[] => [
    { indicator: { component, name, readonly: false, states: [...states] }, resource, state },
  ];
  const { IndicatorLED: led, LocationIndicatorActive: active } = resource.body;
  if (typeof led === 'string') return light(ledStates, ledStates.find((each) => ledValues[each] === led) ?? 'unknown');
  return typeof active === 'boolean' ? light(['off', 'on'], active ? 'on' : 'off') : [];
}

async function lightsOf(machine: Machine): Promise<Led[]> {
  return [...lightOf('system', machine.system), ...lightOf('chassis', await chassisOf(machine))];
}

async function findLight(machine: Machine, component: string, name: string): Promise<Led> {
  const lights = await lightsOf(machine);
  const found = lights.find(({ indicator }) => indicator.component === component && indicator.name === name);
  if (found) return found;
  const known = lights.map(({ indicator }) => `${indicator.name}@${indicator.component}`).join(', ');
  throw invalid(`Invalid indicator ${name}@${component}. This node has ${known || 'none'}.`);
}

export function redfishIndicators(access: RedfishAccess): Management['indicators'] {
  return {
    list: (signal) => access(signal, async (machine) => (await lightsOf(machine)).map((light) => light.indicator)),
    read: (component, name, signal) =>
      access(signal, async (machine) => (await findLight(machine, component, name)).state),
    set: (component, name, state, signal) =>
      access(signal, async (machine) => {
        const { indicator, resource } = await findLight(machine, component, name);
        if (!indicator.states.includes(state)) {
          throw invalid(`Invalid indicator state ${state}. Use one of: ${indicator.states.join(', ')}.`);
        }
        const hasLed = typeof resource.body.IndicatorLED === 'string';
        const change: [string, Json] = hasLed
          ? ['IndicatorLED', ledValues[state]]
          : ['LocationIndicatorActive', state === 'on'];
        // Some lights have one way to shine, and show it under the other name.
        const accepts = (shown: Json | undefined): boolean =>
          shown === change[1] || (state !== 'off' && (shown === 'Lit' || shown === 'Blinking'));
        await setProperty(machine, resource, change, { what: `set the indicator to ${state}`, accepts });
      }),
  };
}
