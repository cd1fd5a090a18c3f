import { FixedOffsetZone, type Zone } from 'luxon';
import { meaningsOfAbbreviation, parseZone } from '#platform';

/** Square, like many Rails applications, names zones this way. The others that it knows are cities. */
const RAILS_NAMES: Record<string, string> = {
  'pacific time (us & canada)': 'America/Los_Angeles',
  'mountain time (us & canada)': 'America/Denver',
  'central time (us & canada)': 'America/Chicago',
  'eastern time (us & canada)': 'America/New_York',
  'atlantic time (canada)': 'America/Halifax',
  'indiana (east)': 'America/Indiana/Indianapolis',
  alaska: 'America/Anchorage',
  arizona: 'America/Phoenix',
  hawaii: 'Pacific/Honolulu',
  newfoundland: 'America/St_Johns',
  saskatchewan: 'America/Regina',
  edinburgh: 'Europe/London',
  canberra: 'Australia/Sydney',
  osaka: 'Asia/Tokyo',
};

let zonesByName: Map<string, string> | undefined;

/** The zones that a cell or a header can mean: none for other text, and several for an abbreviation such as `IST`. */
export function zonesNamed(text: string): Zone[] {
  const meanings = meaningsOfAbbreviation(text);
  if (meanings.length > 0)
    return meanings.map(({ offsetMinutes }) => FixedOffsetZone.instance(offsetMinutes));
  zonesByName ??= new Map([
    ...Intl.supportedValuesOf('timeZone').map((zone) => [cityOf(zone), zone] as const),
    ...Object.entries(RAILS_NAMES),
  ]);
  const zone = parseZone(zonesByName.get(text.toLowerCase()) ?? text);
  return zone ? [zone] : [];
}

function cityOf(zone: string): string {
  return zone.split('/').at(-1)!.replaceAll('_', ' ').toLowerCase();
}
