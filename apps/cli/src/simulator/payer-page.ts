import type { HttpAnswer } from './simulator-server.js';

export interface PayerPage {
  title: string;
  lines: (string | undefined)[];
  /** The address of each link, by its text. */
  choices?: Record<string, string | null | undefined>;
}

export const USUAL_CHOICES = {
  Pay: '?pay',
  'Be declined': '?fail',
  'Pay, and send no webhook': '?pay&silent',
};

/** The page on which a person plays the payer. */
export function payerPage({ title, lines, choices = {} }: PayerPage, status = 200): HttpAnswer {
  const links = Object.entries(choices).flatMap(([text, href]) =>
    href && /^(\?|https?:)/i.test(href) ? `<li><a href="${escape(href)}">${escape(text)}</a></li>` : [],
  );
  const body = [
    '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
    `<title>${escape(title)}</title>`,
    '<body style="font: 1.1rem/1.8 system-ui, sans-serif; max-width: 30rem; margin: 3rem auto; padding: 0 1rem">',
    `<h1>${escape(title)}</h1>`,
    ...lines.flatMap((line) => (line ? `<p>${escape(line)}</p>` : [])),
    `<ul>${links.join('')}</ul>`,
    '<p><small>This is a simulator. No money moves.</small></p></body></html>',
  ].join('\n');
  return {
    status,
    headers: { 'content-type': 'text/html; charset=utf-8', 'cache-control': 'no-store' },
    body,
  };
}

export function closedPage(): HttpAnswer {
  return payerPage(
    { title: 'Nothing to pay', lines: ['This payment is unknown, finished or expired.'] },
    404,
  );
}

export function redirectTo(url: string): HttpAnswer {
  return { status: 302, headers: { location: new URL(url).href } };
}

function escape(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
