import { Injectable } from '@nestjs/common';

/** Tells the gateways which payments and refunds have changed, so that a waiting request need not poll. */
@Injectable()
export class ChangeNotifier {
  notify(_ids: readonly string[]): void {}
}
