import { Controller } from '@nestjs/common';
import { EventPattern } from '@nestjs/microservices';
import type { PaymentEvent } from '#payments';
import { settle } from '#platform';
import { useApps } from '../support/apps.js';
import { useServers } from '../support/use-servers.js';

@Controller()
class Bookkeeper {
  readonly amounts: (string | null)[] = [];

  @EventPattern('bookkeeping', { exchange: 'payment-events', topics: ['payment.recorded'] })
  book(event: PaymentEvent) {
    this.amounts.push(event.data.amount);
  }
}

const servers = useServers();
const apps = useApps(servers, { processor: { controllers: [Bookkeeper] } });

it('books a payment once it is stored', async () => {
  const body = {
    first_name: 'ANN',
    last_name: 'LEE',
    payment_mode: 'CASH',
    payment_ref_no: '-',
    amount: 15.25,
  };
  await apps.gateway.request('POST', '/payments', { body });
  await settle();
  expect(apps.processor.get(Bookkeeper).amounts).toEqual(['15.2500']);
  expect(await servers.database.count('payments')).toBe(1);
});
