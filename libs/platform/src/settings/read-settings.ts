import type { FactoryProvider, Type } from '@nestjs/common';
import { validateSync } from 'class-validator';
import { SettingError, Settings } from '../settings.js';
import { SETTING_FIELDS, type SettingField } from './setting.decorator.js';

/** Makes a settings class injectable. A wrong value stops the start. */
export function provideSettings<Values extends object>(type: Type<Values>): FactoryProvider<Values> {
  return { provide: type, inject: [Settings], useFactory: (settings) => readSettings(type, settings) };
}

/** Fills and validates a settings class where there is no injector. Throws a SettingError. */
export function readSettings<Values extends object>(type: Type<Values>, settings: Settings): Values {
  const values = new type();
  const fields = SETTING_FIELDS.filter(({ owner }) => values instanceof (owner as Type));
  for (const field of fields) {
    const value = field.isGroup
      ? readGroup(field, settings)
      : settings.parse(field.name, (text) => field.parse(text, ''));
    if (value !== undefined) Object.assign(values, { [field.property]: value });
  }
  const [error] = validateSync(values, { forbidUnknownValues: false, stopAtFirstError: true });
  if (!error) return values;
  const name = fields.find(({ property }) => property === error.property)?.name ?? error.property;
  const { isDefined, ...others } = error.constraints ?? {};
  const complaint = isDefined?.replace(/.* should not be null or undefined$/, 'must be set');
  throw new SettingError(name, (complaint ?? Object.values(others)[0]).replace(`${error.property} `, ''));
}

function readGroup({ name: prefix, parse }: SettingField, settings: Settings): Map<string, unknown> {
  return new Map(
    settings.namesWithPrefix(prefix).map((name) => {
      const member = name.slice(prefix.length).toLowerCase();
      return [member, settings.parse(name, (text) => parse(text, member))];
    }),
  );
}
