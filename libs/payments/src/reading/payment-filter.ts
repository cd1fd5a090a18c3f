import { ApiPropertyOptional } from '@nestjs/swagger';
import { Transform } from 'class-transformer';
import { IsIn, IsOptional, IsString, Matches } from 'class-validator';
import { type ApiClient, ForbiddenError, parsePeriod, PeriodQuery, Satisfies } from '#platform';
import { STORED_STATUSES, type StoredStatus } from '#topology';
import { currencyProblem, metadataProblem, textOfAtMost } from '../model/field-rules.js';
import { amountsMeantBy, hasAmount, hasExactValue, hasMetadata, hasName, hasValue } from './conditions.js';
import { type Selection } from './selection.js';
import { COUNTED_STATUSES } from '../model/payment-sql.js';

const nameTextProblem = textOfAtMost(255);

export function InLowerCase(): PropertyDecorator {
  return Transform(({ value }) => (typeof value === 'string' ? value.trim().toLowerCase() : value));
}

function nameProblem(value: unknown): string | undefined {
  return nameTextProblem(value) ?? (hasName(value as string) ? undefined : 'must have a letter or a digit');
}

function amountFilterProblem(value: unknown): string | undefined {
  const isAmount = typeof value === 'string' && amountsMeantBy(value).length > 0;
  return isAmount ? undefined : 'must be an amount above zero, such as 1234.50';
}

/** The filters of the list and of the export. */
export class PaymentFilter extends PeriodQuery {
  @ApiPropertyOptional({ enum: STORED_STATUSES, description: 'By default, all but `rejected`' })
  @IsOptional()
  @InLowerCase()
  @IsIn(STORED_STATUSES, {
    message: `status must be that of a stored payment: ${STORED_STATUSES.join(', ')}`,
  })
  status?: StoredStatus;

  @ApiPropertyOptional({ description: 'Exactly this reference' })
  @IsOptional()
  @IsString()
  payment_ref_no?: string;

  @ApiPropertyOptional({ description: 'Exactly this order' })
  @IsOptional()
  @IsString()
  order_ref?: string;

  @ApiPropertyOptional({ description: 'In any letter case' })
  @IsOptional()
  @IsString()
  payment_mode?: string;

  @ApiPropertyOptional({
    description: "Beginnings of words of the payer's name, in any case, with or without accents",
  })
  @IsOptional()
  @Satisfies(nameProblem)
  name?: string;

  @ApiPropertyOptional({ example: '80.00' })
  @IsOptional()
  @Satisfies(amountFilterProblem)
  amount?: string;

  @ApiPropertyOptional({ description: 'ISO 4217, in any letter case' })
  @IsOptional()
  @Satisfies(currencyProblem)
  currency?: string;

  @ApiPropertyOptional({ description: 'The name of the client that sent the payment' })
  @IsOptional()
  @InLowerCase()
  @Matches(/^\w+$/, { message: 'client must be the name of a client' })
  client?: string;

  @ApiPropertyOptional({ example: 'stripe' })
  @IsOptional()
  @InLowerCase()
  @Matches(/^\w+$/, { message: 'provider must be the name of a provider' })
  provider?: string;

  /** It is sent as `metadata[KEY]=value`, which the controllers describe for OpenAPI. */
  @IsOptional()
  @Satisfies(metadataProblem)
  metadata?: Record<string, string>;
}

/** The payments that match the filter, of those that the caller may see. */
export function toSelection(filter: PaymentFilter, caller: ApiClient): Selection {
  const {
    status,
    payment_ref_no,
    order_ref,
    provider,
    payment_mode,
    name,
    amount,
    currency,
    metadata = {},
  } = filter;
  const client = filter.client ?? (caller.ownPaymentsOnly ? caller.name : undefined);
  if (caller.ownPaymentsOnly && client !== caller.name) {
    throw new ForbiddenError('This client can list only its own payments');
  }
  const conditions = [
    payment_ref_no && hasExactValue('payment_ref_no', payment_ref_no),
    order_ref && hasExactValue('order_ref', order_ref.trim()),
    amount && hasAmount(amountsMeantBy(amount)[0]),
    ...Object.entries(metadata).map(([key, value]) => hasMetadata(key, value)),
    name && hasName(name),
    payment_mode && hasValue('payment_mode', payment_mode),
    currency && hasValue('currency', currency.trim()),
    provider && hasValue('provider', provider),
    client && hasValue('client', client),
  ].filter((condition) => typeof condition === 'object');
  const { start, end } = parsePeriod(filter);
  return {
    statuses: status ? [status] : COUNTED_STATUSES,
    start,
    end,
    alternatives: conditions.length > 0 ? [conditions] : undefined,
  };
}
