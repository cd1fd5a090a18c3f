import { NestFactory } from '@nestjs/core';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import { createGatewayAdapter, migrate, PROCESSOR_TRANSPORT } from 'paybelt';
import { loyaltySchema } from './loyalty.entity.js';
import { ShopGateway, ShopProcessor } from './shop.modules.js';

await migrate({ schemas: [loyaltySchema] });

const processor = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(
  ShopProcessor,
  PROCESSOR_TRANSPORT,
);
await processor.listen();

const gateway = await NestFactory.create(ShopGateway, createGatewayAdapter());
await gateway.listen(process.env.PORT ?? 8080, '127.0.0.1');

for (const signal of ['SIGINT', 'SIGTERM']) {
  process.once(signal, () => void gateway.close().then(() => processor.close()));
}
