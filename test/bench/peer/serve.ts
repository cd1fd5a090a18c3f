import { hash } from 'node:crypto';
import { type ArgumentMetadata, BadRequestException, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { validateDto } from '#platform';

const keys = new Set(process.env.API_KEYS?.split(',').map((key) => hash('sha256', `Bearer ${key}`)));

// Paybelt's own validator, which is faster than Nest's ValidationPipe, so that the peer loses nothing here.
const leanPipe = {
  transform(value: unknown, { type, metatype }: ArgumentMetadata) {
    const errors = type === 'body' && metatype ? validateDto(metatype, value) : [];
    if (errors.length) throw new BadRequestException(errors);
    return value;
  },
};

/** Serves a peer's controllers as leanly as the gateway's: no middleware, and the key check in a hook, not a guard. */
export async function servePeer(module: Type) {
  const adapter = new FastifyAdapter({ skipMiddie: true, bodyLimit: 2 ** 23 });
  adapter.getInstance().addHook('onRequest', ({ headers }, reply, done) => {
    if (keys.has(hash('sha256', headers.authorization ?? ''))) done();
    else reply.code(401).send();
  });
  const app = await NestFactory.create(module, adapter, { logger: ['error'] });
  await app.useGlobalPipes(leanPipe).init();
  await adapter.getInstance().listen({ port: Number(process.env.PORT), host: '127.0.0.1', backlog: 4096 });
  console.log('ready');
}
