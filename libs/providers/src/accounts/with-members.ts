import type { PaymentProvider } from '#payments';

/** The provider with some members replaced. The others still run on the provider itself, which may have private fields. */
export function withMembers(provider: PaymentProvider, members: Partial<PaymentProvider>): PaymentProvider {
  return new Proxy(members as PaymentProvider, {
    get(_, name) {
      const value: unknown = Reflect.get(Object.hasOwn(members, name) ? members : provider, name);
      return typeof value === 'function' ? value.bind(provider) : value;
    },
  });
}
