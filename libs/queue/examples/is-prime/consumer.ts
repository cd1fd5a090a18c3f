// One of three ways to tell a prime, chosen by the argument. Each running instance gets its own copy of a question.
import { checkPrimeSync } from 'node:crypto';
import { Controller, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { EventPattern } from '@nestjs/microservices';
import { RedisQueueServer } from '@paybelt/queue';

const url = process.env.REDIS_URL ?? 'redis://127.0.0.1:6379';

function hasNoDivisorUpTo(limit: number, x: number): boolean {
  for (let divisor = 2; divisor <= limit; divisor++) if (x % divisor === 0) return false;
  return x > 1;
}

const METHODS: Record<string, (x: number) => boolean> = {
  'every-divisor': (x) => hasNoDivisorUpTo(x - 1, x),
  'square-root': (x) => hasNoDivisorUpTo(Math.sqrt(x), x),
  'miller-rabin': (x) => checkPrimeSync(BigInt(x)),
};
const method = process.argv[2];
if (!Object.hasOwn(METHODS, method)) throw new Error(`Name a method: ${Object.keys(METHODS).join(', ')}`);

@Controller()
class PrimeListener {
  @EventPattern('isprime', { exchange: 'MathExchange', private: true })
  judge({ x }: { x: number }): void {
    const start = performance.now();
    const verdict = METHODS[method](x) ? 'prime' : 'not prime';
    console.log(`${method}: ${x} is ${verdict} (${(performance.now() - start).toFixed(3)} ms)`);
  }
}

@Module({ controllers: [PrimeListener] })
class ConsumerModule {}

const app = await NestFactory.createMicroservice(ConsumerModule, {
  strategy: new RedisQueueServer({ url }),
  logger: ['error'],
});
await app.enableShutdownHooks().listen();
console.log('Waiting for questions');
