import { type ArgumentMetadata, type PipeTransform, type Type, ValidationPipe } from '@nestjs/common';
import * as transformerPackage from 'class-transformer';
import * as validatorPackage from 'class-validator';
import { type FieldError, InvalidInputError } from '../errors.js';
import {
  hasFastValidation,
  isJsonObject,
  MAX_ERRORS,
  pointerTo,
  unknownField,
  validateDto,
} from './validate-dto.js';

const MAX_FIELDS = 500;
const BRACKETED = /^(\w+)\[(.*)\]$/s;

/** Nest's ValidationPipe for bodies and queries, with unknown fields refused and errors as JSON Pointers. */
export class DtoPipe implements PipeTransform {
  private readonly validation = new ValidationPipe({
    transform: true,
    whitelist: true,
    forbidNonWhitelisted: true,
    stopAtFirstError: true,
    validatorPackage,
    transformerPackage,
    exceptionFactory: (errors) => InvalidInputError.forFields(fieldErrors(errors, '').slice(0, MAX_ERRORS)),
  });

  transform(value: unknown, metadata: ArgumentMetadata): unknown {
    const { type, metatype, data } = metadata;
    if (type === 'custom') return value;
    const body = value === undefined ? {} : value;
    if (hasFastValidation(metatype)) {
      const errors = validateDto(metatype!, body);
      if (errors.length > 0) throw InvalidInputError.forFields(errors);
      return body;
    }
    if (data !== undefined || !metatype || !hasRules(metatype))
      return this.validation.transform(value, metadata);
    const input = type === 'query' ? fromQueryString(metatype, value as object) : body;
    if (!isJsonObject(input))
      throw InvalidInputError.forFields([{ pointer: '', detail: 'must be a JSON object' }]);
    refuseUntransformable(input, '');
    return this.validation.transform(input, metadata);
  }
}

function hasRules(type: Type): boolean {
  return (
    validatorPackage.getMetadataStorage().getTargetValidationMetadatas(type, '', false, false).length > 0
  );
}

/** Leaves out the blank fields that a form sends, reads whole numbers, and gathers `name[key]` into an object. */
function fromQueryString(dto: Type, query: object): object {
  const fields: Record<string, unknown> = Object.create(null);
  for (const [name, text] of Object.entries(query) as [string, unknown][]) {
    if (text === '') continue;
    const [, group, key] = BRACKETED.exec(name) ?? [];
    const isNumber = Reflect.getMetadata('design:type', dto.prototype as object, name) === Number;
    if (group && !Object.hasOwn(query, group)) fields[group] = { ...(fields[group] as object), [key]: text };
    else fields[name] = isNumber && typeof text === 'string' && /^-?\d+$/.test(text) ? Number(text) : text;
  }
  return { ...fields };
}

/**
 * Nest and class-transformer would silently drop a field with a name such as `constructor`, and class-transformer's
 * time grows with the square of an object's fields.
 */
function refuseUntransformable(value: unknown, pointer: string): void {
  if (typeof value !== 'object' || value === null) return;
  const entries = Object.entries(value);
  if (entries.length > MAX_FIELDS && !Array.isArray(value)) {
    throw InvalidInputError.forFields([{ pointer, detail: `must have at most ${MAX_FIELDS} fields` }]);
  }
  for (const [name, inner] of entries) {
    if (name in Object.prototype || name === 'prototype') {
      const detail = `${name} cannot be the name of a field`;
      throw InvalidInputError.forFields([{ pointer: pointerTo(pointer, name), detail }]);
    }
    if (typeof inner === 'object') refuseUntransformable(inner, pointerTo(pointer, name));
  }
}

function fieldErrors(errors: validatorPackage.ValidationError[], parent: string): FieldError[] {
  return errors.flatMap(({ property, value, constraints, children = [] }) => {
    const pointer = pointerTo(parent, property);
    if (!constraints) return fieldErrors(children, pointer);
    if (constraints.whitelistValidation) return unknownField(parent, property);
    if (value === undefined && children.length === 0) return { pointer, detail: `${property} is required` };
    return {
      pointer,
      detail: constraints.nestedValidation ? 'must be a JSON object' : Object.values(constraints)[0],
    };
  });
}
