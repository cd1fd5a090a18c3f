ARG NODE_IMAGE=docker.io/library/node:24-slim

FROM $NODE_IMAGE AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY nest-cli.json tsconfig.json tsconfig.build.json ./
COPY apps apps
COPY libs libs
RUN npm run build && npm prune --omit=dev --omit=optional --ignore-scripts --no-audit --no-fund

FROM $NODE_IMAGE
WORKDIR /app
ENV NODE_ENV=production HOST=0.0.0.0 MALLOC_ARENA_MAX=2 NODE_COMPILE_CACHE=.compile-cache
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN mkdir -m 777 .compile-cache
USER node
# A container may be read-only, so the cache is filled here. It holds only for the same user and the same V8 flags.
RUN node --max-semi-space-size=16 -r ./dist/apps/gateway/src/start.js dist/apps/processor/src/start.js
EXPOSE 8080
# Without the flag, V8's young generation takes about 100 MB more under load. MALLOC_ARENA_MAX saves 10 more.
ENTRYPOINT ["node", "--max-semi-space-size=16", "dist/apps/cli/src/main.js"]
CMD ["gateway"]
