import { Inject, Injectable, Optional } from '@nestjs/common';
import { Settings } from '#platform';
import type { WebhookScheme } from '../schemes/scheme.js';
import { WEBHOOK_SCHEMES } from '../schemes/schemes.js';
import { readSources, type Source, sourceName } from './sources.js';

/** The configured sources, with the built-in schemes and the application's own. */
@Injectable()
export class WebhookSources {
  private readonly sources: Map<string, Source>;

  constructor(settings: Settings, @Optional() @Inject(WEBHOOK_SCHEMES) ownSchemes?: WebhookScheme[]) {
    this.sources = readSources(settings.env, ownSchemes);
  }

  find(name: string): Source | undefined {
    return this.sources.get(name) ?? this.sources.get(sourceName(name));
  }

  all(): Source[] {
    return [...this.sources.values()].sort((a, b) => a.name.localeCompare(b.name));
  }
}
