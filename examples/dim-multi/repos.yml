schemaVersion: 1
repositories:
  shop: {url: ./shop, root: true, ref: main, protect: [main]}
  web: {url: ./web, protect: [main]}
  payments: {url: ./payments, protect: [main]}
