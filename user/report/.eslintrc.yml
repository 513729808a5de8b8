# Debian 12 has ESLint 6, which parses nothing newer than ES2019: no ?. and no ??.
root: true
extends: eslint:recommended
env: { browser: true, es6: true }
globals: { DecompressionStream: readonly }
parserOptions: { ecmaVersion: 2019 }
overrides:
  - files: html/*.js
    parserOptions: { sourceType: module }
rules:
  eqeqeq: error
  max-len: [error, 100]
  no-eval: error
  no-implied-eval: error
  no-shadow: error
  no-var: error
  prefer-const: error
  quotes: [error, double, avoid-escape]
  semi: error
  # Names are a target's to choose, and must never be parsed as markup.
  no-restricted-properties:
    - error
    - property: innerHTML
    - property: outerHTML
    - property: insertAdjacentHTML
