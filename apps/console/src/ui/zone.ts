import { IANAZone } from 'luxon';

const ZONE_ITEM = 'paybelt-time-zone';
const chosen = localStorage.getItem(ZONE_ITEM) ?? '';

/** The zone in which all times are shown and typed: the browser's, unless the operator chose another. */
export const ZONE = IANAZone.isValidZone(chosen) ? chosen : Intl.DateTimeFormat().resolvedOptions().timeZone;

export function chooseZone(zone: string): void {
  localStorage.setItem(ZONE_ITEM, zone);
  // A chosen period carries its zone in the address, and is to mean the same days in the new zone.
  const hash = location.hash.replace(/([?&]tz=)[^&]*/, `$1${encodeURIComponent(zone)}`);
  history.replaceState(null, '', hash || '#/');
  location.reload();
}

export function allZones(): string[] {
  return [...new Set(['UTC', ZONE, ...Intl.supportedValuesOf('timeZone')])];
}
