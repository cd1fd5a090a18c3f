// PUT /isprime with {"x": 7} broadcasts the question on MathExchange.
import { BadRequestException, Body, Controller, HttpCode, Inject, Module, Put } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { ClientsModule } from '@nestjs/microservices';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { type BroadcastReceipt, RedisQueueClient } from '@paybelt/queue';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';
/** The slowest consumer tries every divisor. */
const LARGEST_X = 1e8;

@Controller()
class MathController {
  constructor(@Inject('QUEUES') private readonly queues: RedisQueueClient) {}

  @Put('isprime')
  @HttpCode(202)
  ask(@Body('x') x: number): Promise<BroadcastReceipt> {
    if (!Number.isInteger(x) || x < 0 || x > LARGEST_X) {
      throw new BadRequestException(`x must be a whole number from 0 to ${LARGEST_X}`);
    }
    return this.queues.broadcast('MathExchange', 'isprime', { x });
  }
}

@Module({
  imports: [ClientsModule.register([{ name: 'QUEUES', customClass: RedisQueueClient, options: { url } }])],
  controllers: [MathController],
})
class ApiModule {}

const app = await NestFactory.create(ApiModule, new FastifyAdapter(), { logger: ['error'] });
// The Python worker knows nothing of exchanges. It reads this plain list.
await app.get<RedisQueueClient>('QUEUES').bind('MathExchange', 'isprime-python', { plain: true });
await app.enableShutdownHooks().listen(process.env.PORT ?? 3000, '127.0.0.1');
console.log(`Listening on ${await app.getUrl()}`);
