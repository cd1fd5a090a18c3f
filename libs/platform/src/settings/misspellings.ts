import { Logger } from '@nestjs/common';
import type { Settings } from '../settings.js';
import { SETTING_FIELDS } from './setting.decorator.js';

const logger = new Logger('Settings');

/** Shorter names, such as HOST and PORT, are a typo away from too many variables of other programs. */
const SHORTEST_COMPARED = 8;

/** Warns of each variable that is no setting but is spelt nearly like one. */
export function reportMisspeltSettings(settings: Settings): void {
  for (const name of settings.namesWithPrefix('')) {
    const meant = intendedSetting(name);
    if (meant) logger.warn(`${name} is not a setting, so it is ignored. Did you mean ${meant}?`);
  }
}

/** Warns of the members of a setting group that name nothing, such as the limit of a provider that is not there. */
export function reportUnknownMembers(prefix: string, given: Iterable<string>, known: string[]): void {
  const choices = known.map((member) => prefix + member.toUpperCase()).join(', ') || 'none';
  for (const member of given) {
    if (known.includes(member)) continue;
    logger.warn(
      `${prefix}${member.toUpperCase()} is not a setting, so it is ignored. Known here: ${choices}`,
    );
  }
}

export function intendedSetting(name: string): string | undefined {
  if (SETTING_FIELDS.some((field) => (field.isGroup ? name.startsWith(field.name) : name === field.name))) {
    return undefined;
  }
  const upperCase = name.toUpperCase();
  const words = upperCase.split('_');
  for (const field of SETTING_FIELDS) {
    if (field.name.length < SHORTEST_COMPARED) continue;
    const allowed = field.name.length < 16 ? 1 : 2;
    if (field.isGroup) {
      const length = field.name.split('_').length - 1;
      const member = words.slice(length).join('_') || '<NAME>';
      if (editDistance(`${words.slice(0, length).join('_')}_`, field.name) <= allowed)
        return field.name + member;
    } else if (
      editDistance(upperCase, field.name) <= allowed ||
      [`${upperCase}_MS`, `${upperCase}_DAYS`, upperCase.replace(/^PAYBELT_/, '')].includes(field.name)
    ) {
      return field.name;
    }
  }
  return undefined;
}

/** The number of letters to insert, delete, replace or swap with a neighbour. */
function editDistance(a: string, b: string): number {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const row = (rows[i] = [i]);
    for (let j = 1; j <= b.length; j++) {
      const replace = rows[i - 1][j - 1] + Number(a[i - 1] !== b[j - 1]);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(
        replace,
        rows[i - 1][j] + 1,
        row[j - 1] + 1,
        isSwap ? rows[i - 2][j - 2] + 1 : Infinity,
      );
    }
  }
  return rows[a.length][b.length];
}
