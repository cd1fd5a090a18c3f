import { Inject, Injectable } from '@nestjs/common';
import { PAYBELT_OPTIONS, reportUnknownMembers, Settings } from '#platform';
import type { WebhookScheme } from '../schemes/scheme.js';
import { readSources, SECRET_PREFIX, type Source, sourceName } from './sources.js';
import { WebhookSettings } from './webhook-settings.js';

export interface WebhookOptions {
  /** Schemes of your own, which `WEBHOOK_SOURCE_<NAME>` settings can then name. */
  webhookSchemes?: WebhookScheme[];
}

/** The configured sources, with the built-in schemes and the application's own. */
@Injectable()
export class WebhookSources {
  private readonly sources: Map<string, Source>;

  constructor(
    settings: Settings,
    { secrets }: WebhookSettings,
    @Inject(PAYBELT_OPTIONS) options: WebhookOptions,
  ) {
    this.sources = readSources(settings.env, options.webhookSchemes);
    reportUnknownMembers(SECRET_PREFIX, [...secrets.keys()].map(sourceName), [...this.sources.keys()]);
  }

  find(name: string): Source | undefined {
    return this.sources.get(name) ?? this.sources.get(sourceName(name));
  }

  all(): Source[] {
    return [...this.sources.values()].sort((a, b) => a.name.localeCompare(b.name));
  }
}
