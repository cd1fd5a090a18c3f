import { randomBytes } from 'node:crypto';
import { SecretBox } from './secret-box.js';

const [oldKey, newKey] = [randomBytes(32), randomBytes(32)];
const sealed = new SecretBox([oldKey]).seal('whsec_abc', 'ep_1');

describe('SecretBox', () => {
  it('opens a secret only for its owner and with its key', () => {
    expect(sealed.includes('whsec_abc')).toBe(false);
    expect(new SecretBox([oldKey]).open(sealed, 'ep_1')).toBe('whsec_abc');
    expect(new SecretBox([oldKey]).open(sealed, 'ep_2')).toBeUndefined();
    expect(new SecretBox([newKey]).open(sealed, 'ep_1')).toBeUndefined();
  });

  it('notices any changed or missing byte', () => {
    const box = new SecretBox([oldKey]);
    for (let at = 0; at < sealed.length; at++) {
      expect(box.open(Buffer.from(sealed.with(at, sealed[at] ^ 1)), 'ep_1')).toBeUndefined();
      expect(box.open(sealed.subarray(0, at), 'ep_1')).toBeUndefined();
    }
  });

  it('moves a secret from the older key to the current one', () => {
    const box = new SecretBox([newKey, oldKey]);
    expect(box.open(sealed, 'ep_1')).toBe('whsec_abc');
    const moved = box.reseal(sealed, 'ep_1')!;
    expect(new SecretBox([newKey]).open(moved, 'ep_1')).toBe('whsec_abc');
    expect(box.reseal(moved, 'ep_1')).toBeUndefined();
  });
});
