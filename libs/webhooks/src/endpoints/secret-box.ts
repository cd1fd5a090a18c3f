import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';

// A sealed secret is the format's number, a nonce, the tag and the ciphertext.
const FORMAT = 1;
const NONCE_END = 13;
const TAG_END = 29;

/** Encrypts endpoints' secrets. Each is tied to its owner, so it is of no use when copied to another row. */
export class SecretBox {
  /** The first key seals; any of them opens. */
  constructor(private readonly keys: Buffer[]) {}

  get canSeal(): boolean {
    return this.keys.length > 0;
  }

  seal(secret: string, owner: string): Buffer {
    const nonce = randomBytes(NONCE_END - 1);
    const cipher = createCipheriv('aes-256-gcm', this.keys[0], nonce).setAAD(Buffer.from(owner));
    const text = Buffer.concat([cipher.update(secret), cipher.final()]);
    return Buffer.concat([Buffer.of(FORMAT), nonce, cipher.getAuthTag(), text]);
  }

  /** Undefined when no key fits. */
  open(sealed: Buffer, owner: string): string | undefined {
    for (const key of this.keys) {
      const secret = openWith(key, sealed, owner);
      if (secret !== undefined) return secret;
    }
    return undefined;
  }

  /** The secret under the current key, if it was under the older one. */
  reseal(sealed: Buffer, owner: string): Buffer | undefined {
    const secret = this.keys.length > 1 ? openWith(this.keys[1], sealed, owner) : undefined;
    return secret === undefined ? undefined : this.seal(secret, owner);
  }
}

function openWith(key: Buffer, sealed: Buffer, owner: string): string | undefined {
  if (sealed[0] !== FORMAT || sealed.length < TAG_END) return undefined;
  const decipher = createDecipheriv('aes-256-gcm', key, sealed.subarray(1, NONCE_END));
  decipher.setAAD(Buffer.from(owner)).setAuthTag(sealed.subarray(NONCE_END, TAG_END));
  try {
    return Buffer.concat([decipher.update(sealed.subarray(TAG_END)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
