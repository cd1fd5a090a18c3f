import type { PaymentView } from '#payments';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

export async function redact(id: string, options: GatewayOptions & { yes?: boolean }): Promise<void> {
  if (!options.yes)
    throw new CommandError('An erased name cannot be brought back. Add --yes to go on.', EXIT.usage);
  const path = `/admin/payments/${encodeURIComponent(id.trim())}/redact`;
  const payment = await new GatewayClient(options).post<Partial<PaymentView>>(
    path,
    {},
    { headers: { prefer: 'wait=8' } },
  );
  print(options, payment, () => [
    payment.redacted_at
      ? 'The payer is erased.'
      : 'Accepted. The payer is erased once a processor gets to it.',
  ]);
}
