import { Inject, Injectable } from '@nestjs/common';
import { PAYBELT_OPTIONS, Settings } from '#platform';
import type { WebhookScheme } from '../schemes/scheme.js';
import { readSources, type Source, sourceName } from './sources.js';

export interface WebhookOptions {
  /** Schemes of your own, which `WEBHOOK_SOURCE_<NAME>` settings can then name. */
  webhookSchemes?: WebhookScheme[];
}

/** The configured sources, with the built-in schemes and the application's own. */
@Injectable()
export class WebhookSources {
  private readonly sources: Map<string, Source>;

  constructor(settings: Settings, @Inject(PAYBELT_OPTIONS) options: WebhookOptions) {
    this.sources = readSources(settings.env, options.webhookSchemes);
  }

  find(name: string): Source | undefined {
    return this.sources.get(name) ?? this.sources.get(sourceName(name));
  }

  all(): Source[] {
    return [...this.sources.values()].sort((a, b) => a.name.localeCompare(b.name));
  }
}
