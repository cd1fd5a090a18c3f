import { createHash } from 'node:crypto';
import { type ArgumentMetadata, BadRequestException, type ExecutionContext, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { validateDto } from '#platform';

const digest = (text: string) => createHash('sha256').update(text).digest('base64');
const keys = new Set(process.env.API_KEYS?.split(',').map((key) => digest(`Bearer ${key}`)));

const keyGuard = {
  canActivate: (context: ExecutionContext) =>
    keys.has(digest(context.switchToHttp().getRequest().headers.authorization ?? '')),
};

// Paybelt's own validator, which is faster than Nest's ValidationPipe, so that the peer loses nothing here.
const leanPipe = {
  transform(value: unknown, { type, metatype }: ArgumentMetadata) {
    const errors = type === 'body' && metatype ? validateDto(metatype, value) : [];
    if (errors.length) throw new BadRequestException(errors);
    return value;
  },
};

/** Serves a peer's controllers on Fastify, behind a key check and validation. */
export async function servePeer(module: Type) {
  const app = await NestFactory.create(module, new FastifyAdapter(), { logger: ['error'] });
  await app.useGlobalGuards(keyGuard).useGlobalPipes(leanPipe).listen(process.env.PORT!, '127.0.0.1');
  console.log('ready');
}
