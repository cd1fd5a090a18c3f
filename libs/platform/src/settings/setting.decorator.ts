import type { SettingParser } from './parsers.js';

export interface SettingField {
  /** The class that declares the field. */
  owner: object;
  property: string;
  /** The variable's name, or the start of the names of a group. */
  name: string;
  isGroup: boolean;
  parse: (text: string, member: string) => unknown;
}

/** Every field of every settings class that this process has loaded. */
export const SETTING_FIELDS: SettingField[] = [];

/**
 * Fills a field of a settings class from the variable `name`. The field's initial value is the default.
 * class-validator's decorators check the parsed value, and `@IsDefined()` makes the setting required.
 */
export function Setting(name: string, parse: SettingParser = String): PropertyDecorator {
  return declare({ name, isGroup: false, parse });
}

/** Fills a `Map` from every variable that starts with `prefix`. Its keys are the rest of the names, in lower case. */
export function SettingGroup(prefix: string, parse: SettingField['parse'] = String): PropertyDecorator {
  return declare({ name: prefix, isGroup: true, parse });
}

function declare(field: Omit<SettingField, 'owner' | 'property'>): PropertyDecorator {
  return (prototype, property) => {
    SETTING_FIELDS.push({ ...field, owner: prototype.constructor, property: String(property) });
  };
}
