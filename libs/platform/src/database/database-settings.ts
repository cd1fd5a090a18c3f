import { IsDefined } from 'class-validator';
import { asInteger } from '../settings/parsers.js';
import { Setting } from '../settings/setting.decorator.js';

export class DatabaseSettings {
  @Setting('DATABASE_URL') @IsDefined() readonly url!: string;
  @Setting('DATABASE_POOL_SIZE', asInteger({ min: 2, max: 1000 })) readonly poolSize: number = 10;
}
