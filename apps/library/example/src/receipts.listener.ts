import { Controller, Injectable, Logger } from '@nestjs/common';
import { defineQueue, OnQueue, PAYMENT_EVENTS_EXCHANGE, type PaymentEvent } from 'paybelt';

const receipts = defineQueue<PaymentEvent>('receipts');

@Injectable()
export class Mailer {
  send(text: string): void {
    new Logger(Mailer.name).log(text);
  }
}

@Controller()
export class ReceiptsListener {
  constructor(private readonly mailer: Mailer) {}

  @OnQueue(receipts, { exchange: PAYMENT_EVENTS_EXCHANGE, topics: ['payment.succeeded'] })
  send({ data }: PaymentEvent): void {
    this.mailer.send(`Thank you for paying ${data.amount} ${data.currency}`);
  }
}
