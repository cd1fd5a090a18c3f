import { Module } from '@nestjs/common';
import { OperationsGatewayModule, ReadingModule } from '#payments';
import { ReviewController } from './review.controller.js';

@Module({ imports: [OperationsGatewayModule, ReadingModule], controllers: [ReviewController] })
export class OperationsApiModule {}
