import { getMetadataStorage, validateSync } from 'class-validator';
import { CreatePaymentDto } from '../model/create-payment.dto.js';
import { EXPORTED_FIELDS } from '../model/payment-fields.js';
import { FIELDS } from './header-names.js';
import { ImportProblem } from './import-problem.js';

/** An imported payment is never charged. */
const FIELDS_OF_A_CHARGE = ['provider', 'payment_method'];
const FIELDS_OF_THE_API = getMetadataStorage()
  .getTargetValidationMetadatas(CreatePaymentDto, '', false, false)
  .map(({ propertyName }) => propertyName);

/** The fields that Paybelt's export has and its API takes, and that come back from an export as the text they are. */
export const CARRIED_FIELDS: string[] = EXPORTED_FIELDS.filter(
  (field) => FIELDS_OF_THE_API.includes(field) && ![...FIELDS, ...FIELDS_OF_A_CHARGE].includes(field),
);

export function carriedProblem(field: string, text: string): ImportProblem | undefined {
  const errors = validateSync(Object.assign(new CreatePaymentDto(), { [field]: text }), {
    skipMissingProperties: true,
  });
  const constraints = errors.find(({ property }) => property === field)?.constraints;
  return constraints && new ImportProblem(Object.values(constraints)[0]);
}
