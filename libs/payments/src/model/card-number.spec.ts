import { hasCardNumber } from './card-number.js';

it.each([
  '4242424242424242',
  ' 4242-4242-4242-4242 ',
  '3782 822463 10005',
  '4222222222222',
  '5555\u00a05555\u00a05555\u00a04444',
  '４２４２４２４２４２４２４２４２',
  'visa 4242 4242 4242 4242 12/30 123',
  '4242424242424242 1230 123',
  '4242424242424242|12|30',
  '{"number":"4242424242424242"}',
])('finds the card number in %j', (text) => expect(hasCardNumber(text)).toBe(true));

it.each([
  'pm_card_visa',
  'pm_4242424242424242',
  '4242424242424241',
  '8415718415172204',
  '424242424242',
  '42424242-4242-4242-8123-0a0b0c0d0e0f',
])('finds none in %j', (text) => expect(hasCardNumber(text)).toBe(false));
